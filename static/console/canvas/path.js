// A run on its graph: as it stands now, or as it stood when any one of its steps began.
import { Board } from "./board.js";
import { el, start, svg } from "./dom.js";

const POLL_MS = 1000;
const MOST_LISTED = 50;
const FAILURES = ["failed", "rejected", "exhausted"];
const byId = (id) => document.getElementById(id);
const [scrubber, play] = [byId("scrubber"), byId("play")];

const steps = []; // The step numbered n is at n - 1.
const board = new Board((what, id) => {
  chosen = what === "step" && id !== chosen ? id : undefined;
  board.select("step", chosen);
  show();
});
const jumps = svg("g", { class: "wire back taken" });
let position = Infinity;
let [news, chosen, player, listed, lastShown] = [];

function toneOf(step, isOpen) {
  const { type, outcomes } = board.boxes.get(step.node).node;
  if (isOpen) return type === "gate" ? "warn" : "busy";
  if (!outcomes.includes(step.outcome)) return "";
  if (type === "condition" && !step.reason) return "good";
  if (FAILURES.includes(step.outcome)) return "bad";
  return step.reason || step.outcome === "timeout" ? "warn" : "good";
}

/** The steps so far, and which of them were still open. */
function moment() {
  if (position >= steps.length) return [steps, (step) => !step.ended];
  const now = steps[position - 1];
  return [steps.slice(0, position), (step) => step === now || !(step.ended <= now.began)];
}

function showSteps(visits, isOpen) {
  for (const [id, { card, tally }] of board.boxes) {
    const own = visits.get(id) ?? [];
    const open = own.filter(isOpen);
    const state = open.length ? "open" : own.length ? "done" : "unvisited";
    card.className = `step ${state} ${own.length ? toneOf(own.at(-1), open.length) : ""}`;
    const atOnce = open.length > 1 ? `, ${open.length} at once` : "";
    tally.textContent = own.length > 1 ? `×${own.length}${atOnce}` : "";
  }
}

function showLinks(seen, visits, isOpen) {
  // Of the branches that meet at a join, `from` names only the last. Outcomes tell of the rest.
  for (const link of board.links) {
    const tookIt = (step) => step.outcome === link.outcome && !isOpen(step);
    const count = (visits.get(link.from) ?? []).filter(tookIt).length;
    for (const part of [link.wire, link.caption]) part.classList.toggle("taken", count > 0);
    link.caption.textContent = count > 1 ? `${link.text} ×${count}` : link.text;
  }
  // A call of a group, and the way back from an escalation, are not links.
  const moveTo = ({ from, node }) => `${steps[from - 1].node} ${node}`;
  const moves = new Set(seen.filter(({ from }) => from).map(moveTo));
  for (const { from, to } of board.links) moves.delete(`${from} ${to}`);
  jumps.replaceChildren(...[...moves].map((move) => board.arc(...move.split(" "))));
}

function laneInWords(lane) {
  const turn = ([, kind, place]) => `${kind === "g" ? "call" : "branch"} ${Number(place) + 1}`;
  return [...lane.matchAll(/([bg])\d+\.(\d+)/g)].map(turn).join(" › ");
}

function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  return seconds < 120 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`;
}

function row(step, isOpen) {
  const onclick = () => seek(step.number);
  return el("li", {},
    el("button", { onclick },
      el("span", { class: "number muted" }, String(step.number)),
      el("strong", { class: "clipped" }, step.node)),
    el("span", { class: `badge ${toneOf(step, isOpen)}` }, isOpen ? "open" : step.outcome),
    el("p", { class: "facts" },
      !isOpen && el("span", {}, duration(step.ended - step.began)),
      step.lane && el("span", {}, laneInWords(step.lane)),
      (step.sessions ?? []).map((href) => el("a", { href }, "Session")),
      !isOpen && step.reason && el("bdi", {}, step.reason)));
}

function showList(all, isOpen) {
  const newest = all.slice(-MOST_LISTED).reverse();
  const likeness = JSON.stringify([chosen, newest, newest.map(isOpen)]);
  if (likeness === listed) return;
  listed = likeness;
  const some = all.length > newest.length ? `, the last ${newest.length} of ${all.length}` : "";
  byId("visits-title").textContent = `${chosen ? `Visits to ${chosen}` : "Steps"}${some}`;
  document.querySelector(".visits ol").replaceChildren(...newest.map((s) => row(s, isOpen(s))));
}

function show() {
  const [seen, isOpen] = moment();
  const visits = Map.groupBy(seen, ({ node }) => node);
  showSteps(visits, isOpen);
  showLinks(seen, visits, isOpen);
  showList(chosen ? (visits.get(chosen) ?? []) : seen, isOpen);
  Object.assign(scrubber, { max: steps.length, value: seen.length });
  byId("position").textContent = `Step ${seen.length} of ${steps.length}`;
  play.textContent = player ? "Pause" : position < steps.length ? "Play" : "Replay";
  if (seen.length !== lastShown) board.reveal(seen.at(-1).node);
  lastShown = seen.length;
}

/** At the last step it follows the run again. */
function seek(number, { isPlaying = false } = {}) {
  position = number < steps.length ? number : Infinity;
  clearTimeout(player);
  player = undefined;
  if (isPlaying && position < steps.length) {
    const perSecond = Number(byId("speed").value);
    const stride = Math.ceil(perSecond / 16);
    player = setTimeout(() => seek(position + stride, { isPlaying }), (1000 * stride) / perSecond);
  }
  show();
}

function hear(latest) {
  news = latest;
  for (const step of news.steps) steps[step.number - 1] = step;
  Object.assign(byId("status"), { textContent: news.status, className: `badge ${news.tone}` });
  Object.assign(byId("reason"), { textContent: news.reason, hidden: !news.reason });
  show();
}

async function poll() {
  if (news.hasEnded && !news.hasMore) return;
  await new Promise((resume) => setTimeout(resume, news.hasMore ? 0 : POLL_MS));
  const open = steps.filter(({ ended }) => !ended).slice(0, 500).map(({ number }) => number);
  try {
    const url = `${start.newsUrl}?after=${steps.length}&open=${open}`;
    if (news.hasMore || !document.hidden) hear(await (await fetch(url)).json());
  } catch {
    Object.assign(news, { hasMore: false, hasEnded: false });
    Object.assign(byId("status"), { textContent: "not connected", className: "badge warn" });
  }
  poll();
}

scrubber.addEventListener("input", () => seek(scrubber.valueAsNumber));
play.addEventListener("click", () =>
  seek(position < steps.length ? position : 1, { isPlaying: !player }));
board.draw(start.drawing);
board.wires.append(jumps);
hear(start.news);
poll();
