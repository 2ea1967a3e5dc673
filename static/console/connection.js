// A terminal's socket. After a drop it comes back by itself, from the last frame that it had.
const ACCESS_LOST = 4403;
const DRAWN_EVERY_CHARACTERS = 32000;
const LONGEST_PAUSE_MS = 8000;

export class Connection {
  #socket;
  #number = null;
  #held = null;
  #unreported = 0;
  #pause = 250;
  #retry;

  constructor(path, page) {
    this.url = new URL(path, location.href.replace(/^http/, "ws"));
    this.page = page;
    this.#open();
    // A phone that wakes or changes network may hold a socket that is dead and does not say so.
    addEventListener("online", () => this.#open());
    document.addEventListener("visibilitychange", () => {
      if (!document.hidden && this.#socket.readyState === WebSocket.CLOSED) this.#open();
    });
  }

  send(type, details = {}) {
    if (this.#socket.readyState !== WebSocket.OPEN) return;
    this.#socket.send(JSON.stringify({ type, ...details }));
  }

  #open() {
    clearTimeout(this.#retry);
    if (this.#socket) {
      this.#socket.onmessage = this.#socket.onclose = null;
      this.#socket.close(4000); // Any code but the usual two keeps the pen for us.
    }
    if (this.#number !== null) this.url.searchParams.set("after", this.#number);
    this.#socket = new WebSocket(this.url);
    this.#socket.onopen = () => this.#held && this.send("take", { resuming: this.#held });
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data), data.length);
    this.#socket.onclose = ({ code }) => {
      this.page.closed(code === ACCESS_LOST);
      if (code === ACCESS_LOST) return;
      this.#retry = setTimeout(() => this.#open(), this.#pause);
      this.#pause = Math.min(2 * this.#pause, LONGEST_PAUSE_MS);
    };
  }

  #receive(message, length) {
    if (message.type === "standing") {
      this.#pause = 250;
      this.#held = message.mine ? message.generation : null;
    }
    if (message.type !== "frame" && message.type !== "screen") {
      this.page[message.type](message);
      return;
    }
    this.#number = message.number;
    this.page.draw(message, () => {
      this.#unreported += length;
      if (this.#unreported < DRAWN_EVERY_CHARACTERS) return;
      this.#unreported = 0;
      this.send("drawn", { number: message.number });
    });
  }
}
