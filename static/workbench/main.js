// Starts a workbench for each task that arrives, and hands it the keyboard.

import { forgetOldDrafts } from "./drafts.js";
import { announce } from "./view.js";
import { Workbench } from "./workbench.js";

const KEYS = {
  1: "positive", 2: "neutral", 3: "negative", enter: "submit",
  arrowdown: "next", j: "next", arrowup: "previous", k: "previous",
  u: "undo", backspace: "undo", e: "jump", f: "flag", n: "note", m: "comment", c: "choose", w: "write",
  r: "showFresh", s: "source", x: "skip", g: "giveUp", b: "badProblem", "?": "help",
};
// A held key must not rate, or submit, what nobody has read.
const MAY_REPEAT = new Set(["next", "previous", "undo"]);

let workbench = null;

function start() {
  const root = document.querySelector(".workbench[data-mode]");
  if (workbench?.root === root) return;
  workbench?.close();
  scrollTo(0, 0);
  workbench = root && new Workbench(root);
}

function pressed(event) {
  const { target } = event;
  if (!workbench || event.isComposing || document.querySelector("dialog[open]")) return;
  if (target.matches("textarea")) {
    if (event.key === "Escape" || (event.key === "Enter" && !event.shiftKey)) {
      event.preventDefault();
      if (!event.repeat) workbench.leave(target, event.key === "Enter");
    }
    return;
  }
  // The digit row by position too, for layouts that need Shift for digits.
  let action = KEYS[event.key.toLowerCase()] ?? KEYS[event.code.match(/^(?:Digit|Numpad)(\d)$/)?.[1]];
  if (event.ctrlKey || event.metaKey || event.altKey) action = event.key === "z" && !event.altKey ? "undo" : null;
  const control = target.closest("a, button, summary");
  if (!action || (action === "submit" && control && !event.repeat)) return;
  // Arrows still scroll a long problem or a wide formula that has the focus.
  if (event.key.startsWith("Arrow") && target.closest(".problem")) return;
  event.preventDefault();
  if (!event.repeat || MAY_REPEAT.has(action)) workbench.run(action);
}

forgetOldDrafts();
start();
addEventListener("keydown", pressed);
document.addEventListener("htmx:afterSwap", () => {
  start();
  announce(`${document.querySelector(".previous") ? "Done. " : ""}${
    workbench ? `New task. ${document.querySelector(".problem .source").textContent}` : document.querySelector(".waiting h2")?.textContent ?? ""
  }`);
});
