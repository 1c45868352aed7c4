// Asks for fresh candidates at the step in hand, and says how that stands.
// They are shown only on a key press, so that nothing moves under a labeler who is about to rate.

import { post } from "./requests.js";

const POLL_EVERY = 1500;

export class Fresh {
  constructor(root, signal) {
    this.url = root.dataset.freshUrl;
    this.notice = root.querySelector(".fresh");
    this.ready = false;
    signal.addEventListener("abort", () => this.watch(null));
  }

  // `place` is {path, offered}: the candidates taken so far, and how many this step has on the page.
  watch(place) {
    if (!this.url || JSON.stringify(place) === JSON.stringify(this.place)) return;
    this.place = place;
    clearTimeout(this.timer);
    this.say("");
    if (place) this.ask(place);
  }

  async ask(place) {
    const reply = await post(this.url, { answer: JSON.stringify({ path: place.path }) });
    const { state, candidates } = reply.ok ? JSON.parse(reply.text) : { state: "failed", candidates: [] };
    if (place !== this.place) return;
    const step = `step ${place.path.length + 1}`, more = candidates.length - place.offered;
    if (more > 0) this.say(`Fresh candidates for ${step}: ${more}.`, true);
    else if (state === "coming") {
      this.say(`More candidates for ${step} are coming. You need not wait for them.`);
      this.timer = setTimeout(() => this.ask(place), POLL_EVERY);
    } else this.say(state === "failed" ? `No more candidates came for ${step}.` : "");
  }

  say(text, ready = false) {
    this.ready = ready;
    const span = this.notice.querySelector("span");
    if (span.textContent !== text) span.textContent = text;
    this.notice.hidden = !text;
    this.notice.querySelector("button").hidden = !ready;
  }
}
