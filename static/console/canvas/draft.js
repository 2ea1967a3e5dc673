// The text being edited: its history, what the server makes of it, and keeping it safe.
import { start } from "./dom.js";

const KEPT_AS = `draft:${location.pathname}${location.search}`;
const MOST_UNDONE = 200;
const PAUSE_MS = 1000;
// A textarea holds neither a BOM nor CRLF, so they are put back on the way out.
const bom = start.text.startsWith("\ufeff") ? "\ufeff" : "";
const newline = /^[^\n]*\r\n/.test(start.text) ? "\r\n" : "\n";
const opened = start.text.slice(bom.length).replace(/\r\n?/g, "\n");

async function post(url, body) {
  const token = document.querySelector("[name=csrfmiddlewaretoken]").value;
  const headers = { "X-CSRFToken": document.cookie.match(/\bcsrftoken=(\w+)/)?.[1] ?? token };
  try {
    return await (await fetch(url, { method: "POST", headers, body: JSON.stringify(body) })).json();
  } catch {
    const advice = "Your text is kept. Check your connection, and that you are still signed in.";
    return { problem: { message: `Rensei did not answer. ${advice}` } };
  }
}

export class Draft {
  text = opened;
  base = { name: start.name, basedOn: start.basedOn };
  past = [];
  future = [];

  constructor() {
    const kept = start.mayEdit && JSON.parse(sessionStorage.getItem(KEPT_AS));
    if (kept) Object.assign(this, kept, { past: [opened] });
    addEventListener("beforeunload", (event) => {
      if (this.isChanged && !this.isSaved) event.preventDefault();
    });
  }

  get isChanged() {
    return this.text !== opened;
  }

  /** Keys that follow one another without a pause are undone together. */
  change(text, { isTyped = false } = {}) {
    if (text === this.text) return;
    if (!isTyped || !(Date.now() - this.typedAt < PAUSE_MS)) this.past.push(this.text);
    this.past.splice(0, this.past.length - MOST_UNDONE);
    this.future = [];
    this.#become(text);
    if (isTyped) this.typedAt = Date.now();
  }

  travel(isBack) {
    const [from, to] = isBack ? [this.past, this.future] : [this.future, this.past];
    if (!from.length) return;
    to.push(this.text);
    this.#become(from.pop());
  }

  #become(text) {
    Object.assign(this, { text, typedAt: undefined });
    if (this.isChanged) sessionStorage.setItem(KEPT_AS, JSON.stringify({ text, base: this.base }));
    else sessionStorage.removeItem(KEPT_AS);
  }

  draw(edit) {
    return post(start.drawUrl, { text: this.text, edit });
  }

  async save(note) {
    const text = this.isChanged ? bom + this.text.replaceAll("\n", newline) : start.text;
    const { name, basedOn } = this.base;
    const answer = await post(start.saveUrl, { text, note, name, based_on: basedOn });
    if ((this.isSaved = Boolean(answer.url))) sessionStorage.removeItem(KEPT_AS);
    return answer;
  }
}
