// Keeps unsubmitted work: in this browser at every change, and on the server soon after.
// The server's copy follows the labeler to another computer, and saving it renews the lease.

import { post } from "./requests.js";

const PREFIX = "stepmark:draft:";
const SEND_DELAY = 1500;
const RENEW_EVERY = 30_000;
const KEEP_FOR = 30 * 24 * 60 * 60 * 1000;
// Browsers refuse larger bodies for a request that outlives its page.
const KEEPALIVE_LIMIT = 20_000;

// Storage can be full or forbidden; the server's copy then has to do.
function stored(act) {
  try {
    return act(localStorage);
  } catch {
    return null;
  }
}

export function forgetOldDrafts() {
  stored((storage) => Object.keys(storage)
    .filter((key) => key.startsWith(PREFIX) && JSON.parse(storage[key]).saved_at < Date.now() - KEEP_FOR)
    .forEach((key) => storage.removeItem(key)));
}

export function newestDraft(key, fromServer) {
  const local = key ? stored((storage) => JSON.parse(storage.getItem(PREFIX + key))) : null;
  return local && local.saved_at >= (fromServer?.saved_at ?? 0) ? local : fromServer;
}

export class Drafts {
  // `read` gives the work as it stands, and `report` shows where it is kept.
  constructor({ key, url, savedAt, read, report, signal }) {
    Object.assign(this, { key, url, savedAt, read, report, signal });
    this.timer = null;
    let attended = false;
    for (const event of ["keydown", "pointermove", "scroll"]) {
      addEventListener(event, () => { attended = true; }, { signal, passive: true });
    }
    // Reading a long trace is work too. A labeler who has walked away lets the lease run out.
    const renewal = setInterval(() => {
      if (attended || this.unsent) this.send();
      attended = false;
    }, RENEW_EVERY);
    addEventListener("online", () => this.unsent && this.send(), { signal });
    addEventListener("visibilitychange", () => {
      if (document.hidden && this.touched) {
        this.changed();
        this.send();
      }
    }, { signal });
    signal.addEventListener("abort", () => {
      clearInterval(renewal);
      clearTimeout(this.timer);
    });
  }

  draft() {
    return JSON.stringify({ ...this.read(), saved_at: this.savedAt });
  }

  changed() {
    // Never backwards, though another computer's clock may have been ahead.
    this.savedAt = Math.max(Date.now(), this.savedAt + 1);
    this.touched = this.unsent = true;
    if (this.key) stored((storage) => storage.setItem(PREFIX + this.key, this.draft()));
    this.timer ??= setTimeout(() => this.send(), SEND_DELAY);
  }

  async send() {
    clearTimeout(this.timer);
    this.timer = null;
    if (!this.url) return;
    const answer = this.draft();
    this.unsent = false;
    const response = await post(this.url, { answer }, { keepalive: answer.length < KEEPALIVE_LIMIT });
    if (!response?.ok) this.unsent = true;
    if (!this.signal.aborted && this.touched) this.report(response?.status ?? 0);
  }

  discard() {
    this.touched = false;
    stored((storage) => storage.removeItem(PREFIX + this.key));
  }
}
