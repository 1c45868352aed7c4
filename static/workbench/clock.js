// Time on task, in milliseconds. It runs only while this tab is the one in use.

const DAY = 24 * 60 * 60 * 1000;

export class Clock {
  constructor(elapsed, signal) {
    this.elapsed = elapsed;
    this.since = null;
    const follow = () => {
      this.elapsed = this.read();
      this.since = document.visibilityState === "visible" && document.hasFocus() ? performance.now() : null;
    };
    for (const event of ["visibilitychange", "focus", "blur"]) addEventListener(event, follow, { signal, capture: true });
    follow();
  }

  read() {
    return Math.min(DAY, Math.round(this.elapsed + (this.since === null ? 0 : performance.now() - this.since)));
  }
}
