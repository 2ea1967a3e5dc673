// xterm.js, fitted to its pane. Text flows to any width; a program's screen has its own size.
import { FitAddon } from "../vendor/addon-fit.mjs";
import { Terminal } from "../vendor/xterm.mjs";

const CLEAR = "\x1bc";
const NO_CURSOR = "\x1b[?25l";
const SMALLEST_FONT = 3;
const ARROWS = { Up: "A", Down: "B", Right: "C", Left: "D" };
const PALETTE = {
  red: "#ff8f8f", green: "#5fd08c", yellow: "#edb955", blue: "#9da3ff",
  magenta: "#d9a0f5", cyan: "#6fd3e0", brightBlack: "#9b9fad",
};

// The content security policy admits only style sheets that carry the page's nonce, and xterm.js
// has no option for one.
const { nonce } = document.querySelector("script[nonce]");
const createElement = document.createElement.bind(document);
document.createElement = (tag, options) =>
  Object.assign(createElement(tag, options), tag === "style" ? { nonce } : {});

export class Screen {
  size = "";
  #fit = new FitAddon();
  #wanted = null;

  constructor(element, { onKeys, onShape }) {
    const token = (name) => getComputedStyle(element).getPropertyValue(name).trim();
    this.element = element;
    this.onShape = onShape;
    this.terminal = new Terminal({
      fontFamily: token("--mono"),
      minimumContrastRatio: 4.5,
      scrollback: 5000,
      theme: { ...PALETTE, background: token("--terminal"), foreground: token("--on-terminal") },
    });
    this.terminal.loadAddon(this.#fit);
    this.terminal.open(element);
    this.terminal.write(NO_CURSOR);
    this.terminal.onData(onKeys);
    this.terminal.attachCustomKeyEventHandler((event) => {
      if (event.key === "Escape" && event.shiftKey) this.terminal.blur();
      else return !this.terminal.options.disableStdin;
      return false;
    });
    this.layOut();
    new ResizeObserver(() => this.layOut()).observe(element);
  }

  // The size that this pane would hold at a readable font.
  get wanted() {
    return this.#wanted;
  }

  set takesKeys(does) {
    const did = !this.terminal.options.disableStdin;
    this.terminal.options.disableStdin = !does;
    if (does && !did) this.terminal.focus();
  }

  draw({ type, size, text }, onDrawn) {
    // Writes are queued, and a new size must take its turn among them.
    this.terminal.write("", () => size !== this.size && this.#reshape(size));
    const whole = type === "screen" ? CLEAR + text : text;
    this.terminal.write(size ? whole : whole + NO_CURSOR, onDrawn);
  }

  keysOf(name) {
    const arrow = this.terminal.modes.applicationCursorKeysMode ? "\x1bO" : "\x1b[";
    return { Escape: "\x1b", Tab: "\t" }[name] ?? arrow + ARROWS[name];
  }

  #reshape(size) {
    this.size = size;
    this.layOut();
  }

  layOut() {
    if (!this.element.clientWidth) return;
    const { options } = this.terminal;
    options.fontSize = this.element.clientWidth < 500 ? 12 : 13;
    let room = (this.#wanted = this.#fit.proposeDimensions());
    const [cols, rows] = this.size ? this.size.split("x").map(Number) : [room.cols, room.rows];
    while ((room.cols < cols || room.rows < rows) && options.fontSize > SMALLEST_FONT) {
      options.fontSize -= 0.5;
      room = this.#fit.proposeDimensions();
    }
    this.terminal.resize(cols, rows);
    this.onShape();
  }
}
