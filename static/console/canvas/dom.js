// Elements are built and never parsed, so whatever a workflow or an agent says stays text.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

export function el(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(text, onclick, attributes = {}) {
  return el("button", { type: "button", class: "button quiet", onclick, ...attributes }, text);
}

/** What stands between backticks is code. */
export function withCode(text) {
  return text.split("`").map((part, index) => (index % 2 ? el("code", {}, part) : part));
}

/** A menu that does something with what is picked, and then shows its prompt again. */
export function picker(prompt, options, onPick, label = prompt) {
  function onchange({ target }) {
    const { value } = target;
    target.value = "";
    onPick(value);
  }
  return el(
    "select",
    { class: "picker", "aria-label": label, onchange },
    el("option", { value: "" }, prompt),
    options.map((each) => el("option", { value: each }, each)),
  );
}

export const start = JSON.parse(document.getElementById("start").textContent);
