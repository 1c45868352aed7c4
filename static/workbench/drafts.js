// Keeps unsubmitted work: in this browser at every change, and on the server soon after.
// The server's copy follows the labeler to another computer, and saving it renews the lease.
//
// Only an edit makes a draft newer, and a tab that learns of a newer draft shows that one. So a tab that
// was left behind cannot overwrite later work.

import { post } from "./requests.js";
import { readDraft, removeDraft, watchDraft, writeDraft } from "./storage.js";

const SEND_DELAY = 1500;
const RENEW_EVERY = 30_000;
const RETRY_AFTER = 10_000;
// Browsers refuse larger bodies for a request that outlives its page.
const KEEPALIVE_LIMIT = 20_000;

export class Drafts {
  // `read` gives the work as it stands, `show` replaces it, and `report` is told when `state` may have changed.
  constructor({ key, url, read, show, report, signal }) {
    Object.assign(this, { key, url, read, show, report, signal });
    // Times of edits: the one on screen, the latest that this tab has sent or received, and the server's.
    this.savedAt = this.exchanged = this.confirmed = 0;
    this.status = null;
    this.timer = null;
    this.sentAt = Date.now();
    // Reading a long trace is work too. A labeler who has walked away lets the lease run out.
    for (const event of ["keydown", "pointerdown", "pointermove", "scroll"]) {
      addEventListener(event, () => Date.now() - this.sentAt > RENEW_EVERY && this.send(), { signal, passive: true, capture: true });
    }
    addEventListener("online", () => this.unsent && this.send(), { signal });
    addEventListener("visibilitychange", () => {
      // The time on task has run on since the last edit.
      if (document.hidden && readDraft(key)?.saved_at === this.savedAt) this.keep();
      if (this.unsent || !document.hidden) this.send();
    }, { signal });
    watchDraft(key, (draft) => (draft ? this.follow(draft) : this.finishedElsewhere()), signal);
    signal.addEventListener("abort", () => clearTimeout(this.timer));
  }

  // Begins with this browser's draft and goes on to the server's if that is newer, so that Undo leads back.
  restore(fromServer) {
    const local = readDraft(this.key);
    this.confirmed = fromServer?.saved_at ?? 0;
    this.kept = Boolean(local);
    for (const draft of [local, fromServer]) if (draft) this.follow(draft);
    if (this.unsent) this.sendAfter(SEND_DELAY);
  }

  get unsent() {
    return this.savedAt > this.confirmed;
  }

  // Where the work on screen is: "saved" only when the server has acknowledged this very edit.
  get state() {
    if (this.status === 409) return "submitted";
    if (!this.savedAt) return "none";
    if (!this.unsent) return this.status === null ? "restored" : "saved";
    if (this.url && [null, 200, 204].includes(this.status)) return "saving";
    return this.kept ? "local" : "nowhere";
  }

  follow(draft) {
    if (!(draft.saved_at > this.savedAt)) return;
    this.savedAt = this.exchanged = draft.saved_at;
    this.show(draft);
    this.report();
  }

  finishedElsewhere() {
    this.status = 409;
    this.report();
  }

  draft() {
    return { ...this.read(), saved_at: this.savedAt };
  }

  keep() {
    this.kept = writeDraft(this.key, this.draft());
  }

  changed() {
    // Never backwards, though another computer's clock may have been ahead.
    this.savedAt = Math.max(Date.now(), this.savedAt + 1);
    if (this.status !== 409) this.keep();
    this.sendAfter(SEND_DELAY);
    this.report();
  }

  sendAfter(delay) {
    if (this.timer !== null && this.due <= Date.now() + delay) return;
    clearTimeout(this.timer);
    this.due = Date.now() + delay;
    this.timer = setTimeout(() => this.send(), delay);
  }

  async send() {
    clearTimeout(this.timer);
    this.timer = null;
    if (!this.url || this.signal.aborted) return;
    const { savedAt } = this, answer = JSON.stringify(this.draft());
    this.exchanged = savedAt;
    this.sentAt = Date.now();
    const reply = await post(this.url, { answer }, { keepalive: answer.length < KEEPALIVE_LIMIT });
    // A request that was overtaken by a later one says nothing about the work on screen.
    if (this.signal.aborted || savedAt < this.confirmed) return;
    this.status = reply.status;
    if (reply.status === 204) this.confirmed = savedAt;
    else if (reply.status === 200) this.overtaken(JSON.parse(reply.text));
    else if (this.unsent && reply.status !== 409) this.sendAfter(RETRY_AFTER);
    this.report();
  }

  // The server has a newer draft than the one that was sent. Unless it is this tab's own, it comes from
  // another browser, and wins even over a key that was pressed here while the request was on its way.
  overtaken(draft) {
    this.confirmed = draft.saved_at;
    if (draft.saved_at <= this.exchanged) return;
    const editedSince = this.savedAt > draft.saved_at;
    this.savedAt = Math.max(this.savedAt, draft.saved_at);
    this.exchanged = draft.saved_at;
    this.show(draft);
    if (editedSince) this.changed();
    else this.keep();
  }

  discard() {
    removeDraft(this.key);
  }
}
