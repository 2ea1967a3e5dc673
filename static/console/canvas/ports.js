// Under the selected step, a handle for each outcome. Drag one to a step, or press one and then it.
import { placed } from "./board.js";
import { el, svg } from "./dom.js";

export class Ports {
  constructor(board, onLink) {
    Object.assign(this, { board, onLink, hint: document.getElementById("hint") });
    this.line = svg("path", { class: "rubber" });
    board.root.addEventListener("pointermove", (event) => this.#follow(event));
    board.root.addEventListener("pointerup", ({ x, y }) => {
      const id = document.elementFromPoint(x, y)?.closest(".step")?.dataset.step;
      if (this.isDragging && id) this.finish(id);
      this.isDragging = false;
    });
  }

  show(node) {
    this.cancel();
    this.row?.remove();
    if (!node) return;
    const { x, y, height, card } = this.board.boxes.get(node.id);
    const port = (outcome) => el("button", {
      "aria-label": `Draw a link from ${outcome}`,
      onclick: () => this.#begin(node, outcome),
      onpointerdown: () => {
        this.#begin(node, outcome);
        this.isDragging = true;
      },
    }, outcome);
    this.row = el("div", { class: "ports" }, node.outcomes.map(port));
    card.after(placed(this.row, { left: x, top: y + height / 2 }));
  }

  #begin(node, outcome) {
    this.pending = { node, outcome };
    this.hint.textContent = `Pick the step that “${outcome}” leads to.`;
    this.hint.hidden = false;
  }

  #follow(event) {
    if (!this.pending) return;
    const { wires, width, boxes } = this.board;
    const { x, y, height } = boxes.get(this.pending.node.id);
    const seen = wires.getBoundingClientRect();
    const to = [event.x - seen.x, event.y - seen.y].map((each) => (each * width) / seen.width);
    this.line.setAttribute("d", `M${x},${y + height / 2} L${to}`);
    wires.append(this.line);
  }

  /** Whether a link was being drawn. */
  finish(id) {
    const { pending } = this;
    this.cancel();
    const target = this.board.boxes.get(id)?.node;
    if (pending && target && id !== pending.node.id) {
      const { name, group } = target;
      const isBeside = group === pending.node.group;
      this.onLink(pending.outcome, isBeside ? name : `${group}/${name}`);
    }
    return Boolean(pending);
  }

  cancel() {
    this.pending = null;
    this.hint.hidden = true;
    this.line.remove();
  }
}
