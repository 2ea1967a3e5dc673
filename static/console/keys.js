// A shortcut presses or focuses whatever carries it as `data-key`, such as "c" or "g i".
const FIELDS = "input, textarea, select";
let prefix = "";

function moveBetweenRows(step) {
  const rows = [...document.querySelectorAll("a.row")].filter((row) => row.checkVisibility());
  rows[Math.max(0, rows.indexOf(document.activeElement) + step)]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches(FIELDS)) return;
  const keys = prefix + event.key;
  prefix = keys === "g" ? "g " : "";
  if (keys === "j" || keys === "k") moveBetweenRows(keys === "j" ? 1 : -1);

  const carrier = document.querySelector(`[data-key="${CSS.escape(keys)}"]:not([hidden])`);
  if (!carrier) return;
  event.preventDefault();
  if (carrier.matches(FIELDS)) carrier.focus();
  else carrier.click();
});
