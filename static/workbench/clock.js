// Time on task, in milliseconds. It runs only while this tab is the one in use, and stops when nobody is there.

const DAY = 24 * 60 * 60 * 1000;
const IDLE = 5 * 60 * 1000;
const EVENTS = ["visibilitychange", "focus", "blur", "keydown", "pointerdown", "pointermove", "scroll"];

export class Clock {
  constructor(signal) {
    this.elapsed = 0;
    this.since = null;
    const follow = () => {
      this.elapsed += this.running();
      this.since = document.visibilityState === "visible" && document.hasFocus() ? performance.now() : null;
    };
    for (const event of EVENTS) addEventListener(event, follow, { signal, capture: true, passive: true });
    follow();
  }

  // Another tab may have spent longer on the task.
  atLeast(elapsed) {
    this.elapsed += Math.max(0, elapsed - this.read());
  }

  // The time since the last sign of life.
  running() {
    return this.since === null ? 0 : Math.min(IDLE, performance.now() - this.since);
  }

  read() {
    return Math.min(DAY, Math.round(this.elapsed + this.running()));
  }
}
