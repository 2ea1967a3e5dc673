// One text, three views of it. The server makes each edit, so that comments are kept.
import { Board } from "./board.js";
import { Code } from "./code.js";
import { button, el, start, withCode } from "./dom.js";
import { Draft } from "./draft.js";
import { Inspector } from "./inspector.js";
import { askForAKind } from "./palette.js";
import { Ports } from "./ports.js";

const REDRAW_MS = 250;
const ENDINGS = ["end", "fail"];
const byId = (id) => document.getElementById(id);
const holds = ({ lines: [first, last] }, line) => first <= line && line <= last;

class Editor {
  root = document.querySelector(".editor");
  selected = { what: "workflow" };
  drawing = start.drawing;
  mistakes = start.drawing.mistakes;
  queue = Promise.resolve();
  waiting = 0;
  draft = new Draft();
  inspector = new Inspector(this);
  board = new Board((what, id) => this.ports.finish(id) || this.select(what, id));
  ports = new Ports(this.board, (outcome, name) => this.link(this.selected, outcome, name, true));
  code = new Code({ onInput: (text) => this.#typed(text), onLine: (line) => this.#follow(line) });

  constructor() {
    this.#showText();
    this.#showDrawing(start.drawing);
    if (this.draft.isChanged) this.#redraw();
  }

  #things(what, { nodes, triggers, groups, workflow } = this.drawing) {
    return { step: nodes, trigger: triggers, group: groups, workflow: [workflow] }[what];
  }

  subject({ what, id } = this.selected, drawing = this.drawing) {
    return this.#things(what, drawing).find((each) => what === "workflow" || each.id === id);
  }

  /** While this stays the same, the form is left alone, with whatever is half filled in. */
  #formOf(drawing) {
    const subject = this.subject(this.selected, drawing.nodes && drawing);
    return JSON.stringify([subject?.kind, subject?.settings, subject?.description]);
  }

  select(what, id, { fromText = false } = {}) {
    this.selected = { what, id };
    this.#showSelection();
    this.inspector.root.scrollTop = 0;
    if (fromText) this.board.reveal(id);
    else if (what !== "workflow") this.code.reveal(this.subject().lines[0]);
  }

  #follow(line) {
    for (const what of ["step", "trigger", "group"]) {
      const { id } = this.#things(what).find((each) => holds(each, line)) ?? {};
      if (id === undefined) continue;
      if (this.subject() !== this.subject({ what, id })) this.select(what, id, { fromText: true });
      return;
    }
  }

  /** One request at a time, each on the text that the last one left. */
  #inTurn(work) {
    this.root.ariaBusy = (this.waiting += 1) > 0;
    this.queue = this.queue.then(work).catch(reportError).then(() => {
      this.root.ariaBusy = (this.waiting -= 1) > 0;
    });
  }

  #typed(text) {
    this.draft.change(text, { isTyped: true });
    this.#showText();
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.#redraw(), REDRAW_MS);
  }

  #redraw() {
    this.#inTurn(async () => {
      const sent = this.draft.text;
      if (sent === this.drawn) return;
      const { drawing, problem } = await this.draft.draw();
      this.#complain(problem);
      if (!drawing || sent !== this.draft.text) return;
      const [was, now] = [this.drawing, drawing].map((each) => this.#formOf(each));
      this.#showDrawing(drawing, sent, { keepForm: was === now });
    });
  }

  /** `about` is read when the edit's turn comes, since a rename may be ahead of it. */
  edit(asked, about = {}) {
    this.#inTurn(async () => {
      const edit = { ...about, ...(typeof asked === "function" ? asked() : asked) };
      const sent = this.draft.text;
      const { text, subject, drawing, problem } = await this.draft.draw(edit);
      const overtaken = sent !== this.draft.text && { message: "The text changed. Try again." };
      this.#complain(problem ?? overtaken);
      if (problem || overtaken) return this.#showSelection();
      this.draft.change(text);
      this.#showText();
      if (edit.do === "rename") about.id = subject;
      this.#showDrawing(drawing, text, { keepForm: edit.do !== "remove" });
      if (edit.do === "add") this.#greet(edit.what ?? "step", subject);
    });
  }

  #greet(what, id) {
    this.select(what, id);
    this.board.reveal(id);
    this.showPane("settings");
    this.inspector.root.querySelector("input").select();
  }

  /** A second target makes parallel branches. `end` and `fail` stand alone. */
  link(step, key, name, isWanted) {
    this.edit(() => {
      const { leads } = this.subject(step) ?? { leads: {} };
      const others = (Object.hasOwn(leads, key) ? leads[key] : []).filter((each) => each !== name);
      const beside = others.filter((each) => ![each, name].some((n) => ENDINGS.includes(n)));
      return { do: "lead", key, to: isWanted ? [...beside, name] : others };
    }, step);
  }

  offerSteps(outcome) {
    const { selected, selected: { what, id } } = this;
    const key = what === "step" ? (outcome ?? this.subject().outcomes[0]) : undefined;
    const group = what === "group" ? id : "";
    const title = key ? `Add a step after ${id}: ${key}` : `Add a step ${group && `to ${group}`}`;
    askForAKind(title, (value) => this.edit({ do: "add", key, value, group }, key && selected));
  }

  travel(isBack) {
    this.#inTurn(() => {
      this.draft.travel(isBack);
      this.#showText();
    });
    this.#redraw();
  }

  save(note) {
    this.#inTurn(async () => {
      const { url, problem, newer } = await this.draft.save(note);
      if (url) return location.assign(url);
      if (problem.mistakes) return this.#complain({ message: "Correct its mistakes first." });
      if (!newer) return this.#complain(problem);
      const saveOver = () => {
        this.draft.base = newer;
        this.save(note);
      };
      this.#complain(
        { message: `${newer.name} is at revision ${newer.basedOn}, which you have not seen.` },
        el("a", { href: newer.url, target: "_blank" }, "See what it changed"),
        button("Save mine over it", saveOver, { class: "button" }),
      );
    });
  }

  #complain(problem, ...ways) {
    byId("trouble").hidden = !problem;
    byId("trouble").replaceChildren(el("span", {}, problem?.message), ...ways);
  }

  showPane(name) {
    this.root.dataset.showing = name;
    for (const tab of this.root.querySelectorAll("[data-pane]")) {
      tab.ariaPressed = tab.dataset.pane === name;
    }
  }

  #showText() {
    const { text, past, future, isChanged } = this.draft;
    this.code.show(text);
    byId("undo").disabled = !past.length;
    byId("redo").disabled = !future.length;
    if (start.mayEdit) byId("unsaved").hidden = !isChanged && start.basedOn > 0;
  }

  /** While the text is no YAML, the last graph stays, faded. */
  #showDrawing(drawing, text, options) {
    Object.assign(this, { drawn: text, mistakes: drawing.mistakes });
    this.root.classList.toggle("unreadable", !drawing.nodes);
    if (drawing.nodes) this.board.draw((this.drawing = drawing));
    for (const node of this.drawing.nodes) {
      const count = drawing.nodes ? this.mistakes.filter((m) => holds(node, m.line)).length : 0;
      const { card, tally } = this.board.boxes.get(node.id);
      card.classList.toggle("bad", count > 0);
      tally.textContent = count ? `${count} mistake${count > 1 ? "s" : ""}` : "";
    }
    const rows = this.mistakes.map((each) => this.#mistake(each));
    const sound = el("p", { class: "facts" }, el("span", { class: "dot good" }), "It compiles.");
    this.root.querySelector(".mistakes").replaceChildren(...(rows.length ? rows : [sound]));
    this.#showSelection(options);
  }

  #mistake({ line, column, message, suggestion }) {
    const onclick = () => {
      this.showPane("yaml");
      this.#follow(line);
      this.code.goTo(line, column);
    };
    return el("button", { onclick },
      el("span", { class: "number" }, `${line}:${column}`),
      el("span", {}, withCode(message), " ", el("span", { class: "muted" }, withCode(suggestion))));
  }

  #showSelection(options) {
    if (!this.subject()) [this.selected, options] = [{ what: "workflow" }, {}];
    const { what, id } = this.selected;
    this.board.select(what, id);
    this.ports.show(what === "step" && start.mayEdit && this.subject());
    this.code.mark(what === "workflow" ? [0, 0] : this.subject().lines, this.mistakes);
    this.inspector.show(options);
  }
}

const editor = new Editor();
const saving = byId("saving");

function onKey(event) {
  const { key, target, shiftKey } = event;
  const command = (event.ctrlKey || event.metaKey) && key.toLowerCase();
  const isInAField = target.matches("input, .inspector textarea");
  if (document.querySelector("dialog[open]")) return;
  if (command === "s") saving.showModal();
  else if (command === "z" && !isInAField) editor.travel(!shiftKey);
  else if (command === "y" && !isInAField) editor.travel(false);
  else if (key === "Escape" && editor.ports.pending) editor.ports.cancel();
  else if (["Delete", "Backspace"].includes(key) && target.matches(".step[aria-pressed=true]")) {
    editor.edit({ do: "remove" }, editor.selected);
  } else return;
  event.preventDefault();
}

for (const tab of document.querySelectorAll("[data-pane]")) {
  tab.addEventListener("click", () => {
    editor.showPane(tab.dataset.pane);
    editor.code.reveal(editor.subject().lines[0]);
  });
}
if (start.mayEdit) {
  document.addEventListener("keydown", onKey);
  byId("add").addEventListener("click", () => editor.offerSteps());
  byId("undo").addEventListener("click", () => editor.travel(true));
  byId("redo").addEventListener("click", () => editor.travel(false));
  byId("save").addEventListener("click", () => saving.showModal());
  saving.addEventListener("submit", ({ submitter, target }) => {
    if (submitter.value === "save") editor.save(target.elements.note.value);
  });
} else {
  byId("add").remove(); // And with it, its shortcut.
}
