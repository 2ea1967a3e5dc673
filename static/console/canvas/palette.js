// The dialog in which a person picks the kind of a new step.
import { el, start } from "./dom.js";

const dialog = document.getElementById("palette");
const [search, list] = [dialog.querySelector("input"), dialog.querySelector(".kinds")];
let onPick;

function option([kind, { summary }]) {
  function onclick() {
    dialog.close();
    onPick(kind);
  }
  const summed = el("span", { class: "muted" }, summary);
  return el("button", { "data-kind": kind, onclick }, el("strong", {}, kind), " ", summed);
}

function showMatches() {
  const words = search.value.trim().toLowerCase();
  const matches = Object.entries(start.palette.step)
    .filter(([kind, { summary }]) => `${kind} ${summary}`.toLowerCase().includes(words))
    .sort(([a], [b]) => b.includes(words) - a.includes(words));
  const sections = [...Map.groupBy(matches, ([, { section }]) => section)];
  list.replaceChildren(...sections.flatMap(([title, kinds]) =>
    [el("h3", { class: "caption" }, title), ...kinds.map(option)]));
}

search.addEventListener("input", showMatches);
dialog.addEventListener("click", ({ target, offsetX, offsetY }) => {
  const [x, y] = [offsetX / dialog.offsetWidth, offsetY / dialog.offsetHeight];
  if (target === dialog && (x < 0 || x > 1 || y < 0 || y > 1)) dialog.close();
});
dialog.addEventListener("keydown", (event) => {
  const options = [...list.querySelectorAll("button")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) (options[options.indexOf(event.target) + step] ?? search).focus();
  else if (event.key === "Enter" && event.target === search) options[0]?.click();
  else return;
  event.preventDefault();
});

export function askForAKind(title, then) {
  [dialog.querySelector("h2").textContent, search.value, onPick] = [title, "", then];
  showMatches();
  dialog.showModal();
}
