// htmx keeps a run's page current. This leaves alone whatever a person may be reading.
const asServed = new Map(
  [...document.querySelectorAll("[hx-swap-oob]")].map((part) => [part.id, part.innerHTML]),
);

document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  const { target: part, fragment: fresh } = detail;
  detail.shouldSwap = asServed.get(part.id) !== fresh.innerHTML;
  asServed.set(part.id, fresh.innerHTML);
  for (const opened of part.querySelectorAll("details[id][open]")) {
    fresh.querySelector(`#${opened.id}`)?.setAttribute("open", "");
  }
});

document.addEventListener("htmx:beforeRequest", (event) => {
  if (document.hidden) event.preventDefault();
});
