// Plays a session's recording, and keeps its record in step. An "a" event times an activity.
const LOOK_MS = 150;
const ROUNDING_SECONDS = 1e-7;
const stage = document.querySelector("#player");
const speed = document.querySelector("#speed");
const record = () => document.querySelector("#record");
const times = new Map();
let cast, player, current;
let isPlaying = false;

async function load() {
  const reply = await fetch(stage.dataset.cast, { redirect: "error" });
  if (!reply.ok) throw new Error(await reply.text());
  const [header, ...events] = (await reply.text()).trimEnd().split("\n").map((l) => JSON.parse(l));
  for (const [time, code, data] of events) if (code === "a") times.set(Number(data), time);
  // Kept as empty output, so that the last activity is still within the recording.
  cast = [header, ...events.map((event) => (event[1] === "a" ? [event[0], "o", ""] : event))];
}

// A player's speed is fixed, so a new one takes over where the last had got to.
async function mount(time) {
  const wasPlaying = isPlaying;
  player?.dispose();
  player = AsciinemaPlayer.create({ data: cast }, stage, {
    controls: true,
    fit: "both",
    keystrokeOverlay: cast.some((event) => event[1] === "i"),
    preload: true,
    speed: Number(speed.value),
    terminalFontFamily: getComputedStyle(stage).getPropertyValue("--mono"),
  });
  for (const name of ["playing", "pause", "ended"]) {
    player.addEventListener(name, () => (isPlaying = name === "playing"));
  }
  if (time) await player.seek(time);
  if (wasPlaying) await player.play();
}

const seekTo = (number) => player.seek(times.get(number) + ROUNDING_SECONDS);

function activityAt(time) {
  let reached;
  for (const [number, at] of times) {
    if (at > time + ROUNDING_SECONDS) break;
    reached = number;
  }
  return reached;
}

async function turnTo(page) {
  const reply = await fetch(`?page=${page}`, { redirect: "error" });
  const html = new DOMParser().parseFromString(await reply.text(), "text/html");
  record().replaceWith(html.querySelector("#record") ?? record());
}

function highlight(number) {
  for (const row of record().querySelectorAll(".moment")) {
    const isIt = Number(row.dataset.number) === number;
    row.disabled = !times.has(Number(row.dataset.number));
    row.ariaCurrent = isIt ? "true" : null;
    if (isIt) row.scrollIntoView({ block: "nearest" });
  }
}

async function follow() {
  const number = activityAt(player.getCurrentTime() ?? 0);
  if (number !== current) {
    current = number;
    stage.classList.toggle("sought", number !== undefined);
    const page = Math.ceil((number ?? 1) / record().dataset.perPage);
    if (page !== Number(record().dataset.page)) await turnTo(page).catch(() => {});
    highlight(number);
  }
  setTimeout(follow, LOOK_MS);
}

// By activity and not by time, so that the record lands on the call itself.
function toToolCall(way) {
  const calls = cast.filter((event) => event[1] === "m").map((event) => parseInt(event[2]));
  const here = activityAt(player.getCurrentTime() ?? 0) ?? 0;
  const call = way === "next" ? calls.find((n) => n > here) : calls.findLast((n) => n < here);
  if (times.has(call)) seekTo(call);
}

function listen() {
  speed.addEventListener("change", () => mount(player.getCurrentTime()));
  document.addEventListener("click", ({ target }) => {
    const { number, marker } = target.closest("[data-number], [data-marker]")?.dataset ?? {};
    if (number) seekTo(Number(number));
    if (marker) toToolCall(marker);
  });
  const hasCalls = cast.some((event) => event[1] === "m");
  for (const button of document.querySelectorAll("[data-marker]")) button.disabled = !hasCalls;
  speed.disabled = false;
}

try {
  await load();
  const { page, perPage } = record().dataset;
  await mount(page > 1 && times.get((page - 1) * perPage + 1) + ROUNDING_SECONDS);
  highlight();
  listen();
  follow();
} catch (error) {
  const trouble = document.querySelector("#trouble");
  trouble.textContent = `The recording could not be loaded. ${error.message}`;
  trouble.hidden = false;
}
