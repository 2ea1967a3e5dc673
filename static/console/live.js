// Reload a run's page when the run has moved on, unless that would lose what someone is typing.
const facts = document.querySelector("[data-poll]");

async function look() {
  const reply = await fetch(facts.dataset.poll, { redirect: "manual" }).catch(() => null);
  const moved = reply?.ok && (await reply.text()) !== facts.dataset.version;
  if (moved && !document.querySelector("textarea")?.value) {
    // A reload keeps the reader's place, but would post a refused decision again.
    if (location.pathname === facts.dataset.page) location.reload();
    else location.replace(facts.dataset.page);
  } else {
    setTimeout(look, document.hidden ? 15000 : 1500);
  }
}

if (facts) setTimeout(look, 500);
