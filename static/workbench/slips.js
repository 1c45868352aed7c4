// Input that the labeler did not mean: it was aimed at what was there a moment before.

// In milliseconds and pixels.
const DOUBLE_TAP = 500, FINGER = 30, PAUSE = 1000;

// After a tap the page moves on, and another button, even the next task's, may lie under the finger.
export function ignoreDoubleTaps() {
  let last = null;
  addEventListener("click", (event) => {
    const button = event.target.closest("button");
    // A click made with the keyboard has no `detail`.
    if (!event.detail) return;
    const again = last && event.timeStamp - last.time < DOUBLE_TAP
      && Math.hypot(event.clientX - last.x, event.clientY - last.y) < FINGER;
    if (again && button !== last.button && last.button.getBoundingClientRect().top !== last.top) {
      event.preventDefault();
      event.stopPropagation();
    } else {
      last = button && { button, top: button.getBoundingClientRect().top, time: event.timeStamp, x: event.clientX, y: event.clientY };
    }
  }, { capture: true });
}

// When the last candidate is rated bad, the box for writing the step takes the focus, and one more rating key
// would become its text. But a step may really begin with a digit. So such a key is held back, and typed
// only if it came after a pause and other text follows it at once.
export class StrayKeys {
  constructor() {
    addEventListener("pointerdown", () => { this.box = null; });
  }

  // `event` is the key press that moved the focus into `box`.
  watch(box, event) {
    Object.assign(this, { box, cause: event.key, last: event.timeStamp, held: null });
  }

  // Gives whether the key is to be kept out of the box.
  holdsBack({ target, key, timeStamp, repeat }) {
    if (target !== this.box || key.length > 1) return false;
    if (timeStamp - this.last > PAUSE) this.held = "";
    this.last = timeStamp;
    if (/[123r]/.test(key) || key === this.cause) {
      if (this.held !== null && !repeat) this.held += key;
      return true;
    }
    target.setRangeText(this.held ?? "", target.selectionStart, target.selectionEnd, "end");
    this.box = null;
    return false;
  }
}
