// A session's terminal, with the controls of its pen.
import { Connection } from "./connection.js";
import { Screen } from "./screen.js";

const KEYS_AT_ONCE = 4000;
const byId = (id) => document.getElementById(id);
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

function statusOf({ state, mine, holder, objection, has_ended: hasEnded }, takesKeys) {
  if (hasEnded) return `Ended: ${state.replaceAll("_", " ")}`;
  if (mine) return takesKeys ? "You have the pen" : "Paused. You have the pen";
  if (holder) return `${holder} has the pen`;
  return state === "running" ? `Live${objection && ". "}${objection}` : objection;
}

export class PenPanel {
  #standing = null;
  #sentSize = "";
  #control = document.querySelector("[data-press=Control]");

  constructor(element) {
    this.screen = new Screen(element, {
      onKeys: (text) => this.#type(text),
      onShape: () => this.#update(),
    });
    this.screen.takesKeys = false;
    this.connection = new Connection(element.dataset.socket, this);
    for (const button of document.querySelectorAll("[data-send]")) {
      button.onclick = () => this.#send(button.dataset.send);
    }
    for (const button of document.querySelectorAll("[data-press]")) {
      button.onmousedown = (event) => event.preventDefault(); // The keyboard stays open.
      button.onclick = () => this.#press(button.dataset.press);
    }
    byId("composer").onsubmit = (event) => {
      event.preventDefault();
      this.#send("say", { text: event.target.elements.text.value });
    };
  }

  // What the connection calls.

  draw(frame, onDrawn) {
    this.screen.draw(frame, onDrawn);
  }

  standing(standing) {
    this.#standing = standing;
    this.#sentSize = "";
    this.#update();
  }

  problem({ message }) {
    Object.assign(byId("problem"), { hidden: false, textContent: message });
  }

  said() {
    byId("composer").reset();
  }

  closed(forGood) {
    this.#standing = null;
    this.screen.takesKeys = false;
    byId("status").textContent = forGood ? "Closed" : "Reconnecting";
    if (!forGood) return;
    for (const part of document.querySelectorAll("[data-send], #keys, #composer")) {
      part.hidden = true;
    }
    this.problem({ message: "Your access has changed. Reload the page." });
  }

  #send(type, details) {
    byId("problem").hidden = true;
    this.connection.send(type, details);
  }

  #press(name) {
    if (name !== "Control") this.#type(this.screen.keysOf(name));
    else this.#control.ariaPressed = String(this.#control.ariaPressed !== "true");
  }

  #type(text) {
    if (this.#control.ariaPressed === "true" && /^[@-~ ]$/.test(text)) {
      text = String.fromCharCode(text.charCodeAt(0) & 0x1f);
    }
    this.#control.ariaPressed = "false";
    const characters = [...text];
    for (let start = 0; start < characters.length; start += KEYS_AT_ONCE) {
      this.#send("keys", { text: characters.slice(start, start + KEYS_AT_ONCE).join("") });
    }
  }

  #update() {
    if (!this.#standing) return;
    const { mine, objection, requests, has_ended: hasEnded } = this.#standing;
    const isInteractive = requests.includes("finish");
    const takesKeys = mine && (isInteractive || Boolean(this.screen.size));
    const offered = {
      take: !mine && !objection,
      release: mine,
      tui: mine && requests.includes("tui") && !takesKeys,
      finish: mine && isInteractive,
    };
    for (const button of document.querySelectorAll("[data-send]")) {
      button.hidden = !offered[button.dataset.send];
    }
    byId("status").textContent = statusOf(this.#standing, takesKeys);
    byId("replay").hidden = !hasEnded;
    byId("keys").hidden = !takesKeys;
    byId("composer").hidden = !mine || takesKeys;
    this.screen.takesKeys = takesKeys;
    if (mine && this.screen.wanted) this.#resize(this.screen.wanted);
  }

  #resize({ cols, rows }) {
    if (this.#sentSize === `${cols}x${rows}`) return;
    this.#sentSize = `${cols}x${rows}`;
    this.connection.send("size", { columns: clamp(cols, 20, 300), rows: clamp(rows, 5, 120) });
  }
}
