// The drawn graph, for the editor and for a run. Steps are buttons, over one SVG of links.
import { el, svg } from "./dom.js";
import { arcBetween, lineThrough, planOf } from "./layout.js";

const ARROWS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };

export function placed(element, sizes) {
  for (const [side, pixels] of Object.entries(sizes)) element.style[side] = `${pixels}px`;
  return element;
}

function arrowhead(id) {
  const box = { viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8 };
  const marker = { id, ...box, orient: "auto", markerUnits: "userSpaceOnUse" };
  return svg("marker", marker, svg("path", { d: "M0,0.5 L8,4 L0,7.5 z" }));
}

export class Board {
  /** `onPick` gets "step" or "group" and its id, or "workflow" for the background. */
  constructor(onPick) {
    Object.assign(this, { onPick, scale: 1, root: document.querySelector(".board") });
    this.root.append((this.sheet = el("div", { class: "plan" })));
    this.root.addEventListener("keydown", (event) => this.#moveFocus(event));
    this.root.addEventListener("pointerdown", (event) => this.#pan(event));
    this.root.addEventListener("wheel", (event) => this.#pinch(event), { passive: false });
    for (const control of document.querySelectorAll("[data-zoom]")) {
      const factor = { in: 1.2, out: 1 / 1.2 }[control.dataset.zoom];
      const zoom = () => this.zoom(factor ? this.scale * factor : this.#fit());
      control.addEventListener("click", zoom);
    }
  }

  draw(drawing) {
    const shapes = drawing.nodes.map((n) => [n.id, n.kind, n.gist, n.outcomes, n.leads, n.labels]);
    const likeness = JSON.stringify([shapes, drawing.groups.map(({ id }) => id)]);
    if (likeness === this.likeness) return;
    const [isFirst, hadFocus] = [!this.likeness, this.root.contains(document.activeElement)];
    Object.assign(this, planOf(drawing), { likeness });
    const { width, height } = this;
    this.wires = svg("svg", { width, height, "aria-hidden": "true" }, arrowhead("tip"));
    this.wires.append(arrowhead("lit-tip"), ...this.links.map((link) => this.#wire(link)));
    placed(this.sheet, { width, height }).replaceChildren(
      ...this.frames.map((frame) => this.#frame(frame)),
      this.wires,
      ...[...this.boxes.values()].map((box) => this.#card(box)),
    );
    if (hadFocus) this.root.focus({ preventScroll: true });
    if (isFirst) this.#frameTheStart();
  }

  #frameTheStart() {
    this.zoom(Math.max(0.7, Math.min(1, (this.root.clientWidth - 16) / this.width)));
    this.root.scrollTop = 0;
    const [first] = this.boxes.values();
    if (first) this.root.scrollLeft = first.x * this.scale - this.root.clientWidth / 2;
  }

  #frame(frame) {
    const { group, left, top, width, height } = frame;
    const onclick = () => this.onPick("group", group);
    frame.title = el("button", { class: "frame-title", onclick }, `Group ${group}`);
    return placed(el("div", { class: "frame" }, frame.title), { left, top, width, height });
  }

  #card(box) {
    const { node, about, exits, x, y, width, height } = box;
    for (const link of exits) link.caption = el("span", { class: "clipped" }, link.text);
    box.tally = el("span", { class: "tally" });
    box.card = el(
      "button",
      { class: "step", "data-step": node.id, "data-type": node.type },
      el("span", { class: "what" },
        el("strong", { class: "clipped" }, node.name),
        el("span", { class: "clipped" }, about)),
      el("span", { class: "exits" }, exits.map(({ caption }) => caption)),
      box.tally,
    );
    box.card.addEventListener("click", () => this.onPick("step", node.id));
    return placed(box.card, { left: x - width / 2, top: y - height / 2, width, height });
  }

  #wire(link) {
    const kinds = [link.isExit && "exit", link.isBack && "back", !link.isMain && "side"];
    const classes = ["wire", ...kinds.filter(Boolean)].join(" ");
    link.wire = svg("g", { class: classes, "data-from": link.from, "data-to": link.to });
    if (!link.isExit) {
      link.caption = svg("text", { x: link.x, y: link.y }, link.text);
      link.wire.append(svg("path", { d: lineThrough(link.points) }), link.caption);
    } else if (link.to) {
      link.wire.append(this.arc(link.from, link.to));
    }
    return link.wire;
  }

  arc(from, to) {
    return svg("path", { d: arcBetween(this.boxes.get(from), this.boxes.get(to)) });
  }

  select(what, id) {
    const step = what === "step" ? id : undefined;
    for (const [each, { card }] of this.boxes) card.setAttribute("aria-pressed", each === step);
    for (const { group, title } of this.frames) {
      title.setAttribute("aria-pressed", what === "group" && group === id);
    }
    for (const { from, to, wire } of this.links) {
      wire.classList.toggle("near", from === step || to === step);
    }
  }

  reveal(id) {
    this.boxes.get(id)?.card.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  zoom(wanted) {
    const { root } = this;
    const scale = Math.min(1.6, Math.max(0.15, wanted));
    const kept = (scrolled, seen) => ((scrolled + seen / 2) * scale) / this.scale - seen / 2;
    const left = kept(root.scrollLeft, root.clientWidth);
    const top = kept(root.scrollTop, root.clientHeight);
    this.sheet.style.zoom = this.scale = scale;
    root.scrollTo(left, top);
  }

  #fit() {
    const { clientWidth, clientHeight } = this.root;
    return Math.min(1, clientWidth / this.width, clientHeight / (this.height + 100));
  }

  #pinch(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoom(this.scale * (event.deltaY < 0 ? 1.06 : 1 / 1.06));
  }

  #pan(down) {
    if (down.target.closest("button") || down.button) return;
    const listening = new AbortController();
    const on = (type, act) => addEventListener(type, act, { signal: listening.signal });
    const { scrollLeft, scrollTop } = this.root;
    on("pointercancel", () => listening.abort());
    on("pointermove", ({ x, y, pointerType }) => {
      if (pointerType !== "mouse") return;
      this.root.scrollTo(scrollLeft + down.x - x, scrollTop + down.y - y);
    });
    on("pointerup", ({ x, y }) => {
      listening.abort();
      if (Math.hypot(x - down.x, y - down.y) < 4) this.onPick("workflow");
    });
  }

  #moveFocus(event) {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    const [dx, dy] = ARROWS[event.key];
    const boxes = [...this.boxes.values()];
    const from = this.boxes.get(event.target.dataset.step);
    if (!from) return boxes[0]?.card.focus();
    const ahead = ({ x, y }) => (x - from.x) * dx + (y - from.y) * dy;
    const cost = (box) => ahead(box) + 2 * Math.abs((box.x - from.x) * dy + (box.y - from.y) * dx);
    const [nearest] = boxes.filter((box) => ahead(box) > 1).sort((a, b) => cost(a) - cost(b));
    nearest?.card.focus();
  }
}
