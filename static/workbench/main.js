// Starts a workbench for each task that arrives, and hands it the keyboard.

import { ignoreDoubleTaps, StrayKeys } from "./slips.js";
import { forgetOldDrafts } from "./storage.js";
import "./unsent.js";
import { announce } from "./view.js";
import { Workbench } from "./workbench.js";

const KEYS = {
  1: "positive", 2: "neutral", 3: "negative", enter: "submit",
  arrowdown: "next", j: "next", arrowup: "previous", k: "previous",
  u: "undo", backspace: "undo", y: "redo", e: "jump", a: "adopt", f: "flag", n: "note", m: "comment", c: "choose", w: "write",
  t: "askWhere", o: "unfold", p: "showSetup", r: "showFresh", s: "source", x: "skip", g: "giveUp", b: "badProblem", "?": "help",
};
// A held key must not rate, or submit, what nobody has read.
const MAY_REPEAT = new Set(["next", "previous", "undo", "redo"]);

const strayKeys = new StrayKeys();
let workbench = null;

function start() {
  const root = document.querySelector(".workbench[data-mode]");
  if (workbench?.root === root) return;
  workbench?.close();
  scrollTo(0, 0);
  workbench = root && new Workbench(root);
  // The task's slot is gone, and this browser has no ratings of it either.
  if (workbench?.pristine && root.dataset.nextUrl) workbench.moveOn();
}

function pressed(event) {
  const { target } = event;
  if (!workbench || event.isComposing || document.querySelector("dialog[open]")) return;
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (target.matches("textarea, .outline input")) {
    if (!modified && strayKeys.holdsBack(event)) {
      event.preventDefault();
      if (event.key === "r") workbench.run("showFresh");
    } else if (event.key === "Escape" || (event.key === "Enter" && !event.shiftKey)) {
      event.preventDefault();
      if (!event.repeat) workbench.leave(target, event.key === "Enter");
    }
    return;
  }
  // The digit row by position too, for layouts that need Shift for digits.
  const typed = event.key.toLowerCase(), digit = event.code.match(/^(?:Digit|Numpad)(\d)$/)?.[1];
  const key = typed in KEYS ? typed : digit ?? typed, tag = workbench.view.tagFor(key);
  let action = KEYS[key] ?? (tag && "tag");
  if (modified) action = !event.altKey && { z: event.shiftKey ? "redo" : "undo", y: "redo" }[event.key.toLowerCase()];
  const control = target.closest("a, button, summary");
  if (!action || (action === "submit" && control && !event.repeat)) return;
  // Arrows still scroll a long problem or a wide formula that has the focus.
  if (event.key.startsWith("Arrow") && target.closest(".problem, .outline")) return;
  event.preventDefault();
  if (!event.repeat || MAY_REPEAT.has(action)) workbench.run(action, { tag, shift: event.shiftKey });
  if (action !== "write" && document.activeElement.matches(".editor textarea")) strayKeys.watch(document.activeElement, event);
}

// The workbench goes back to its step. The browser would go back to an offset, which may be another step's by now.
history.scrollRestoration = "manual";
ignoreDoubleTaps();
forgetOldDrafts();
start();
addEventListener("keydown", pressed);
document.addEventListener("htmx:afterSwap", () => {
  // A lapsed task is finished at its own address, but a reload should show the task that followed it.
  const { labelUrl } = document.querySelector("[data-label-url]")?.dataset ?? {};
  if (labelUrl && labelUrl !== location.pathname) history.replaceState(null, "", labelUrl);
  start();
  announce(`${document.querySelector(".previous") ? "Done. " : ""}${
    workbench ? `New task. ${document.querySelector(".problem .source").textContent}` : document.querySelector(".waiting h2")?.textContent ?? ""
  }`);
});
