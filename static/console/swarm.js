// On a phone the swarm view shows one pane at a time, and gives way to the keyboard.
import { PenPanel } from "./pen.js";

const switches = document.querySelectorAll("[data-pane]");
for (const button of switches) {
  button.onclick = () => {
    document.querySelector(".swarm").dataset.showing = button.dataset.pane;
    for (const each of switches) each.ariaPressed = String(each === button);
  };
}

// Safari lays its keyboard over the page, and does not make the page any shorter.
visualViewport.addEventListener("resize", () => {
  const height = visualViewport.height * visualViewport.scale;
  document.documentElement.style.setProperty("--visible-height", `${height}px`);
  if (visualViewport.scale === 1) scrollTo(0, 0);
});

const terminal = document.getElementById("terminal");
if (terminal) new PenPanel(terminal);
