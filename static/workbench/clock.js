// Time on task, in milliseconds. It runs only while this tab is the one in use.

const DAY = 24 * 60 * 60 * 1000;

export class Clock {
  constructor(signal) {
    this.elapsed = 0;
    this.since = null;
    const follow = () => {
      this.elapsed = this.read();
      this.since = document.visibilityState === "visible" && document.hasFocus() ? performance.now() : null;
    };
    for (const event of ["visibilitychange", "focus", "blur"]) addEventListener(event, follow, { signal, capture: true });
    follow();
  }

  // Another tab may have spent longer on the task.
  atLeast(elapsed) {
    this.elapsed += Math.max(0, elapsed - this.read());
  }

  read() {
    return Math.min(DAY, Math.round(this.elapsed + (this.since === null ? 0 : performance.now() - this.since)));
  }
}
