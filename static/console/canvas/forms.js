// Form controls from a JSON Schema. Each is given its value, and says when that has changed.
// `undefined` is a setting that is not given.
import { button, el, picker, withCode } from "./dom.js";

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const isExpression = (value) => typeof value === "string" && value.includes("{{");
let fields = 0;

function resolved(schema, known) {
  const { $ref, anyOf, ...own } = isObject(schema) ? schema : {};
  if ($ref) return { ...known[$ref.split("/").pop()], description: undefined, ...own };
  const [first] = anyOf?.filter(({ type }) => type !== "null") ?? [];
  return first ? { ...resolved(first, known), ...own } : own;
}

function inWords(key) {
  const words = key.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
  return words[0].toUpperCase() + words.slice(1);
}

function asJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** Where any type will do, text that could be read as another type is shown in quotes. */
function asTyped(value, type) {
  if (value == null) return "";
  const isText = typeof value === "string" && (type === "string" || asJson(value) === value);
  return isText ? value : JSON.stringify(value);
}

function typed(schema, value, onChange, { label, id, references, suggestions }) {
  const isLong = schema.format === "text" || schema.maxLength > 1000 || /\n/.test(value);
  const isEmpty = ["", "[]", "{}"].includes(asTyped(schema.default, schema.type));
  const input = el(isLong ? "textarea" : "input", {
    id,
    "aria-label": id ? null : label,
    placeholder: isEmpty ? null : asTyped(schema.default, schema.type),
    list: suggestions && `${id}-list`,
    autocapitalize: "off",
    autocomplete: "off",
    spellcheck: "false",
  });
  input.value = asTyped(value, schema.type);
  function changed() {
    const text = input.value;
    onChange(text === "" ? undefined : schema.type === "string" ? text : asJson(text));
  }
  function insert(reference) {
    const isInside = input.value.slice(0, input.selectionStart).match(/\{\{(?!.*\}\})/s);
    const text = isInside ? reference : `{{ ${reference} }}`;
    input.setRangeText(text, input.selectionStart, input.selectionEnd, "end");
    input.focus();
    changed();
  }
  input.addEventListener("change", changed);
  const options = suggestions?.map((each) => el("option", { value: each }));
  return el("div", { class: "typed" }, input,
    references && picker("{{ }}", references, insert, `Insert a value into ${label}`),
    options && el("datalist", { id: `${id}-list` }, options));
}

function choice(choices, schema, value, onChange, { label, id }) {
  const all = [...new Set([undefined, ...choices, value ?? undefined])];
  const none = schema.default == null ? "" : `${schema.default} (default)`;
  const onchange = ({ target }) => onChange(all[target.selectedIndex]);
  const option = (each) => el("option", { selected: each === value }, `${each ?? none}`);
  return el("select", { id, "aria-label": id ? null : label, onchange }, all.map(option));
}

function record(schema, value, onChange, context) {
  let current = typeof value === "string" ? { type: value } : { ...value }; // A port, in short.
  const rows = (keys) => keys.map((key) => {
    const set = (given) => {
      current = { ...current, [key]: given };
      onChange(Object.values(current).some((each) => each !== undefined) ? current : undefined);
    };
    return field(key, schema.properties[key], current[key], set, context);
  });
  const isShown = (key) => schema.required?.includes(key) ?? true;
  const keys = Object.keys(schema.properties);
  const others = keys.filter((key) => !isShown(key) && !(key in current));
  const more = el("details", {}, el("summary", {}, "More"));
  // Built when opened, since a schema may hold itself.
  more.addEventListener("toggle", () => more.append(...rows(others)), { once: true });
  const shown = rows(keys.filter((key) => !others.includes(key)));
  return el("div", { class: "nested" }, shown, others.length > 0 && more);
}

/** A list, or a mapping whose keys a person names. */
function collection(schema, value, onChange, context) {
  const isList = schema.type === "array";
  const [patterned] = Object.values(schema.patternProperties ?? {});
  const inner = isList ? schema.items : (patterned ?? schema.additionalProperties);
  const entries = new Set();
  function changed() {
    const whole = [...entries].filter(([key, each]) => key !== "" && each !== undefined);
    const now = isList ? whole.map(([, each]) => each) : Object.fromEntries(whole);
    onChange(whole.length ? now : undefined);
  }
  function row(entry) {
    entries.add(entry);
    const set = (index) => (given) => {
      entry[index] = given;
      changed();
    };
    function remove() {
      entries.delete(entry);
      element.remove();
      changed();
    }
    const within = { ...context, id: undefined, label: `${context.label}: value` };
    const onchange = ({ target }) => set(0)(target.value.trim());
    const key = { "aria-label": `${context.label}: name`, placeholder: "name", value: entry[0] };
    const element = el("div", { class: "entry" },
      !isList && el("input", { ...key, autocapitalize: "off", onchange }),
      control(resolved(inner, context.known), entry[1], set(1), within),
      button("×", remove, { "aria-label": `Remove from ${context.label}` }));
    return element;
  }
  const add = button("Add", () => {
    add.before(row([isList ? "new" : "", undefined]));
    add.previousSibling.querySelector("input, select, textarea")?.focus();
  }, { "aria-label": `Add to ${context.label}` });
  return el("div", { class: "entries" }, Object.entries(value ?? {}).map(row), add);
}

function control(schema, value, onChange, context) {
  const { type, properties } = schema;
  const choices = schema.enum ?? ("const" in schema ? [schema.const] : undefined);
  const fits = value == null || (type === "array" ? Array.isArray(value) : isObject(value));
  if (isExpression(value) || (context.references && type === "array" && value == null)) {
    return typed(schema, value, onChange, context);
  }
  if (!context.references && (choices || type === "boolean")) {
    return choice(choices ?? [true, false], schema, value, onChange, context);
  }
  if (properties && (fits || properties.type)) return record(schema, value, onChange, context);
  if (["array", "object"].includes(type) && fits) {
    return collection(schema, value, onChange, context);
  }
  return typed(schema, value, onChange, context);
}

export function field(key, written, value, onChange, { isRequired, ...context } = {}) {
  const schema = resolved(written, context.known);
  const [label, id] = [inWords(key), `field-${(fields += 1)}`];
  const made = control(schema, value, onChange, { ...context, label, id });
  const isOne = made.id === id || made.querySelector(`#${id}`);
  return el(
    "div",
    { class: "setting", role: isOne ? null : "group", "aria-label": isOne ? null : label },
    el(isOne ? "label" : "span", { for: isOne && id, class: isRequired && "required" }, label),
    made,
    schema.description && el("p", { class: "muted" }, withCode(schema.description)),
  );
}

/** One field for each setting, with those that must be given first. */
export function form({ schema, templated }, settings, onSet, { references, suggestions, skip }) {
  const isRequired = (key) => schema.required?.includes(key) ?? false;
  const rank = (key) => 2 * isRequired(key) + (templated.includes(key) || key in settings);
  const keys = Object.keys(schema.properties ?? {}).filter((key) => !skip.includes(key));
  return keys.sort((a, b) => rank(b) - rank(a)).map((key) =>
    field(key, schema.properties[key], settings[key], (value) => onSet(key, value), {
      known: schema.$defs,
      isRequired: isRequired(key),
      references: templated.includes(key) ? references(key) : undefined,
      suggestions: suggestions[key],
    }),
  );
}
