// The settings of whatever is selected: a step, a trigger, a group, or the workflow itself.
import { button, el, picker, start } from "./dom.js";
import { field, form } from "./forms.js";
import { linksOf } from "./layout.js";

const TEXT = { type: "string" };
const ALWAYS_THERE = [
  ...["title", "number", "labels"].map((name) => `trigger.data.ticket.${name}`),
  ...["url", "project", "environment", "branch", "head_sha"].map((name) => `run.${name}`),
];
const member = (holder, name) =>
  (/^\w+$/.test(name) ? `${holder}.${name}` : `${holder}["${name}"]`);
const inputsOf = ({ settings }, holder) =>
  Object.keys(settings.inputs ?? {}).map((name) => member(holder, name));

/** What an expression in this step can read. The compiler has the last word. */
function referencesOf(node, { nodes, triggers, groups }) {
  const into = Map.groupBy(linksOf(nodes), ({ to }) => to);
  const before = new Set([node.id]);
  for (const id of before) for (const { from } of into.get(id) ?? []) before.add(from);
  const outputs = [...before].slice(1).map((id) => nodes.find((each) => each.id === id))
    .filter(({ type }) => type !== "trigger")
    .flatMap(({ name, gives }) => gives.map((each) => `${member("nodes", name)}.output.${each}`));
  const given = triggers.flatMap((each) => inputsOf(each, "trigger.data"));
  const own = groups.filter(({ id }) => id === node.group).flatMap((g) => inputsOf(g, "inputs"));
  return [...new Set([...own, ...given, ...outputs, ...ALWAYS_THERE])];
}

export class Inspector {
  /** `editor` has the drawing and the selection, and makes the edits. */
  constructor(editor) {
    Object.assign(this, { editor, root: document.querySelector(".inspector") });
  }

  /** With `keepForm`, the fields that a person may be typing in are left as they are. */
  show({ keepForm = false } = {}) {
    const { what } = this.editor.selected;
    const subject = this.editor.subject();
    if (keepForm) return this.#refill(this.#around(what, subject));
    const about = subject.kind ? start.palette[what][subject.kind] : start.palette[what];
    this.relations = el("div", { class: "stack" }, this.#around(what, subject));
    this.root.replaceChildren(
      el("header", { class: "actions" },
        el("h2", {}, subject.kind ?? (what === "group" ? "Group" : "Workflow")),
        el("span", { class: "muted clipped" }, about?.summary),
        what !== "workflow" && start.mayEdit && button("Remove", () => this.#edit("remove")),
        what !== "workflow" && button("Close", () => this.editor.select("workflow"))),
      el("fieldset", { class: "stack", disabled: !start.mayEdit },
        this.#settings(what, subject, about), this.relations),
    );
  }

  #refill(children) {
    const fresh = el("div", {}, children);
    if (fresh.innerHTML === this.relations.innerHTML) return;
    const label = document.activeElement.ariaLabel;
    const hadFocus = this.relations.contains(document.activeElement);
    this.relations.replaceChildren(...fresh.children);
    const again = this.relations.querySelector(`[aria-label="${CSS.escape(label)}"]`);
    if (hadFocus) (again ?? this.root).focus();
  }

  #edit(verb, more = {}) {
    this.editor.edit({ do: verb, ...more }, this.editor.selected);
  }

  #settings(what, subject, about) {
    const { drawing } = this.editor;
    const set = (key, value) => this.#edit("set", { key, value });
    const rename = (value) => this.#edit("rename", { value });
    const describe = (value) => this.#edit("describe", { value });
    const ids = (things) => things.map(({ id }) => id);
    const [ref, triggerId] = [ids(drawing.groups), ids(drawing.triggers)];
    const fannedOut = subject.type === "group" ? ["item", "index"] : [];
    const options = {
      skip: ["steps", "mode", "cases", "timeoutMs"].filter((key) => !subject.settings[key]),
      suggestions: { card: start.cards, ref, triggerId },
      references: (key) => [
        ...(key === "inputs" ? fannedOut : []),
        ...(what === "step" ? referencesOf(subject, drawing) : inputsOf(subject, "trigger.data")),
      ],
    };
    const templated = subject.type === "group" ? [...about.templated, "inputs"] : about?.templated;
    return [
      what !== "workflow" && field("id", TEXT, subject.name ?? subject.id, rename),
      about && form({ ...about, templated }, subject.settings, set, options),
      what === "step" && field("description", TEXT, subject.description, describe),
    ];
  }

  #around(what, subject) {
    const { triggers, groups } = this.editor.drawing;
    const add = (kind) => (value) => this.editor.edit({ do: "add", what: kind, value });
    const newTrigger = picker("Add a trigger", Object.keys(start.palette.trigger), add("trigger"));
    if (what === "step") {
      const own = triggers.filter(({ node }) => node === subject.id);
      const starts = this.#list("Triggers", "trigger", own, newTrigger);
      return [subject.type === "trigger" && starts, this.#outcomes(subject)];
    }
    if (what === "group") return [button("Add a step to it", () => this.editor.offerSteps())];
    if (what === "trigger") return [];
    return [
      this.#list("Triggers", "trigger", triggers, newTrigger),
      this.#list("Groups", "group", groups, button("Add a group", () => add("group")())),
    ];
  }

  #list(title, what, things, adder) {
    // Links, since a reader's disabled fieldset would disable buttons.
    const link = ({ id, kind }) => {
      const onclick = (event) => {
        event.preventDefault();
        this.editor.select(what, id);
      };
      return el("a", { class: "button", href: "#", onclick }, kind ? `${id} · ${kind}` : id);
    };
    const chips = el("div", { class: "actions" }, things.map(link), start.mayEdit && adder);
    return el("div", { class: "setting" }, el("span", {}, title), chips);
  }

  #outcomes(node) {
    const outcomes = [...new Set([...node.outcomes, ...Object.keys(node.leads)])];
    const addCase = (key) => key && this.#edit("lead", { key, to: ["end"] });
    return [
      el("h3", { class: "caption" }, "Where each outcome leads"),
      outcomes.map((outcome) => this.#outcome(node, outcome)),
      node.kind === "switch" && field("newCase", TEXT, undefined, addCase),
    ];
  }

  #outcome(node, key) {
    const { editor } = this;
    const targets = Object.hasOwn(node.leads, key) ? node.leads[key] : [];
    const others = editor.drawing.nodes
      .filter(({ group, type, id }) => group === node.group && type !== "trigger" && id !== node.id)
      .map(({ name }) => name);
    const choices = [...others, "end", "fail"].filter((name) => !targets.includes(name));
    const link = (name, isWanted) => editor.link(editor.selected, key, name, isWanted);
    const chip = (name) => button(`${name} ×`, () => link(name, false), {
      class: "button",
      "aria-label": `Unlink ${key} from ${name}`,
    });
    const onchange = ({ target }) => this.#edit("label", { key, value: target.value || null });
    const usually = node.kind === "escalation" ? "goes back" : "ends well";
    const label = { "aria-label": `Label of ${key}`, placeholder: "label", class: "edge-label" };
    const value = Object.hasOwn(node.labels, key) ? node.labels[key] : "";
    return el("div", { class: "setting" },
      el("span", { class: "clipped" }, key),
      el("div", { class: "actions" },
        targets.map(chip),
        !targets.length &&
          el("span", { class: "muted" }, node.endsWellOn.includes(key) ? usually : "fails"),
        picker("Link", choices, (name) => link(name, true), `Link ${key} to`),
        button("New", () => editor.offerSteps(key), { "aria-label": `New step after ${key}` }),
        targets.length > 0 && el("input", { ...label, value, onchange })));
  }
}
