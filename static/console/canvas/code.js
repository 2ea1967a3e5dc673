// The YAML: a transparent textarea, over the same lines with numbers, colours and marks.
import { el } from "./dom.js";

const LETTER = 7;
const TOKEN = new RegExp(
  [
    /(?<comment>(?<!\S)#.*)/,
    /(?<expression>\{\{.{0,300}?\}\})/,
    /(?<string>(?<![^\s[{,])"(?:(?!\{\{)[^"]){0,300}")/,
    /(?<key>(?<![\w$.-])[\w$][\w$.-]*(?=:(?:\s|$)))/,
  ].map(({ source }) => source).join("|"),
  "g",
);

function coloured(text) {
  const line = el("div");
  let done = 0;
  for (const { 0: token, index, groups } of text.matchAll(TOKEN)) {
    const kind = Object.keys(groups).find((name) => groups[name]);
    line.append(text.slice(done, index), el("span", { class: kind }, token));
    done = index + token.length;
  }
  line.append(text.slice(done));
  return line;
}

export class Code {
  constructor({ onInput, onLine }) {
    this.root = document.querySelector(".code");
    this.area = this.root.querySelector("textarea");
    this.lines = this.root.querySelector(".lines");
    this.shown = [];
    this.area.addEventListener("input", () => {
      this.#paint();
      onInput(this.area.value);
    });
    this.area.addEventListener("scroll", () => this.area.scrollTo(0, 0));
    this.area.addEventListener("keydown", (event) => this.#indent(event));
    const follow = () => onLine(this.#before().split("\n").length);
    this.area.addEventListener("click", follow);
    this.area.addEventListener("keyup", ({ key }) => /^(Arrow|Page)/.test(key) && follow());
  }

  /** The caret goes to the end of what changed. */
  show(text) {
    const old = this.area.value;
    if (old === text) return;
    let kept = 0;
    while (kept < text.length && old.at(-1 - kept) === text.at(-1 - kept)) kept += 1;
    this.area.value = text;
    this.area.selectionEnd = this.area.selectionStart = old ? text.length - kept : 0;
    this.#paint();
  }

  #before() {
    return this.area.value.slice(0, this.area.selectionStart);
  }

  #paint() {
    const [old, now] = [this.shown, this.area.value.split("\n")];
    const most = Math.min(old.length, now.length);
    let [head, tail] = [0, 0];
    while (head < most && old[head] === now[head]) head += 1;
    while (head + tail < most && old.at(-1 - tail) === now.at(-1 - tail)) tail += 1;
    const rows = [...this.lines.children];
    for (const row of rows.slice(head, old.length - tail)) row.remove();
    const fresh = now.slice(head, now.length - tail).map(coloured);
    if (head) rows[head - 1].after(...fresh);
    else this.lines.prepend(...fresh);
    this.shown = now;
  }

  #indent(event) {
    if (event.key !== "Enter" || event.isComposing || this.area.readOnly) return;
    event.preventDefault();
    const line = this.#before().split("\n").at(-1);
    const depth = line.match(/^ *(- )?/)[0].length + (/:( [|>]-?)?$/.test(line) ? 2 : 0);
    const { selectionStart, selectionEnd } = this.area;
    this.area.setRangeText(`\n${" ".repeat(depth)}`, selectionStart, selectionEnd, "end");
    this.area.dispatchEvent(new Event("input"));
    this.lines.children[this.#before().split("\n").length - 1].scrollIntoView({ block: "nearest" });
    this.root.scrollLeft = 0;
  }

  mark([first, last], mistakes) {
    const wrong = new Set(mistakes.map(({ line }) => line));
    [...this.lines.children].forEach((row, index) => {
      row.classList.toggle("chosen", first <= index + 1 && index + 1 <= last);
      row.classList.toggle("wrong", wrong.has(index + 1));
    });
  }

  reveal(line, column = 0) {
    const row = this.lines.children[line - 1];
    const across = column * LETTER - this.root.clientWidth / 2;
    if (row) this.root.scrollTo(across, row.offsetTop - 40);
  }

  goTo(line, column) {
    const above = this.shown.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    const caret = above + [...(this.shown[line - 1] ?? "")].slice(0, column - 1).join("").length;
    this.area.setSelectionRange(caret, caret);
    this.area.focus({ preventScroll: true });
    this.reveal(line, column);
  }
}
