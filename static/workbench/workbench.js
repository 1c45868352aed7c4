// One task on the page: turns keys and clicks into changes of the answer, and sends it.

import { Answer, NEGATIVE } from "./answer.js";
import { Clock } from "./clock.js";
import { Drafts, newestDraft } from "./drafts.js";
import { Fresh } from "./fresh.js";
import { csrfHeader } from "./requests.js";
import { announce, announceRating, RATINGS, View } from "./view.js";

export class Workbench {
  constructor(root) {
    this.root = root;
    this.view = new View(root);
    this.life = new AbortController();
    const { mode, key, draftUrl } = root.dataset, { signal } = this.life;
    const draft = newestDraft(key, JSON.parse(root.querySelector("#draft").textContent));
    this.answer = new Answer(mode, this.view.tree(), draft?.steps);
    this.fresh = new Fresh(root, signal);
    this.clock = new Clock(draft?.total_time ?? 0, signal);
    this.commentBox = root.querySelector("#comment");
    this.commentBox.value = draft?.comment ?? "";
    this.commentBox.parentElement.hidden = !this.commentBox.value;
    this.drafts = new Drafts({
      key, url: draftUrl, savedAt: draft?.saved_at ?? 0, signal,
      read: () => ({ steps: this.answer.steps, comment: this.commentBox.value, total_time: this.clock.read() }),
      report: (status) => this.reportDraft(status),
    });
    root.addEventListener("click", (event) => this.clicked(event));
    root.addEventListener("input", (event) => this.typed(event.target));
    root.addEventListener("htmx:beforeOnLoad", ({ detail }) => detail.xhr.status === 200 && this.drafts.discard());
    root.addEventListener("htmx:afterRequest", ({ detail }) => this.answered(detail.xhr));

    const { targets } = this.answer;
    this.moveTo((targets.find((target) => !target.judged) ?? targets.at(-1))?.card);
    if (draftUrl && draft?.saved_at) this.view.find(".draft-state").textContent = "Draft restored, not yet submitted";
  }

  close() {
    this.life.abort();
  }

  get target() {
    return this.answer.targets.find(({ card }) => card === this.current);
  }

  moveTo(card) {
    this.current = card;
    this.current = (this.target ?? this.answer.targets.at(-1))?.card;
    this.view.show(this.answer, this.current);
    this.view.focus(this.view.cards[this.current]);
    this.fresh.watch(this.answer.frontier());
  }

  // After a change: on to the next card that needs a rating, or to the box for writing a step.
  advance() {
    this.drafts.changed();
    const { targets } = this.answer, here = targets.indexOf(this.target);
    const open = [...targets.slice(here + 1), ...targets].find((target) => !target.judged);
    this.moveTo((open ?? targets[here + 1] ?? this.target)?.card);
    if (!open && this.answer.rows[this.target.depth].editor) this.write();
  }

  run(action) {
    if (this.sending) return;
    if (action in RATINGS) this.rate(RATINGS[action]);
    else this[action]();
  }

  clicked({ target }) {
    const card = this.view.cards.indexOf(target.closest(".step"));
    const action = target.closest("[data-action]")?.dataset.action;
    const picking = !action && !target.closest("textarea") && getSelection().isCollapsed;
    if ((action || picking) && this.answer.targets.some((each) => each.card === card)) this.moveTo(card);
    if (action) this.run(action);
  }

  typed(box) {
    if (box !== this.commentBox) {
      const isNote = box.classList.contains("note");
      this.answer.step(Number(box.dataset.depth))[isNote ? "note" : "written"] = box.value;
      if (isNote) this.view.openNote = Number(box.dataset.depth);
      else this.view.preview(box);
      this.answer.layOut();
      this.view.show(this.answer, this.current);
    }
    this.drafts.changed();
  }

  // Enter or Esc in a text box.
  leave(box, onward) {
    this.view.openNote = null;
    if (onward && box.closest(".editor")) {
      this.view.focus(this.view.editorFrom(Number(box.dataset.depth) + 1) ?? this.view.find("[data-action=submit]"));
    } else this.moveTo(this.current);
  }

  // The actions that keys and buttons name.

  rate(rating) {
    const { target } = this;
    if (!target) return;
    this.answer.rate(target, rating);
    announceRating(target, rating, this.answer);
    this.advance();
  }

  jump() {
    const { target } = this;
    if (!("jump" in this.root.dataset) || this.answer.mode === "phase-1" || target?.index !== 0) return;
    this.answer.firstErrorAt(target);
    announceRating(target, NEGATIVE, this.answer);
    this.advance();
  }

  // Stays on the step, so that a note or a rating can follow.
  flag() {
    const { target } = this;
    if (!target) return;
    this.answer.flag(target);
    this.drafts.changed();
    this.moveTo(this.current);
    const flagged = this.answer.step(target.depth).flags.includes(target.index);
    announce(flagged ? "Flagged. Rate it too, or move on." : "Flag removed.");
  }

  choose() {
    if (!this.target || !this.answer.mayChoose(this.target)) return;
    this.answer.choose(this.target);
    this.advance();
  }

  undo() {
    const card = this.answer.undo();
    if (card === undefined) return;
    this.drafts.changed();
    this.moveTo(card);
    announce("Undone.");
  }

  move(by) {
    const { targets } = this.answer;
    this.moveTo((targets[targets.indexOf(this.target) + by] ?? this.target)?.card);
  }

  next() {
    this.move(1);
  }

  previous() {
    this.move(-1);
  }

  note() {
    if (!this.target) return;
    const { depth } = this.target;
    this.view.openNote = depth;
    this.view.show(this.answer, this.current);
    this.view.focus(this.view.cards[this.answer.rows[depth].cards[0]].querySelector(".note"));
  }

  write() {
    this.view.focus(this.view.editorFrom(0));
  }

  comment() {
    this.commentBox.parentElement.hidden = false;
    this.commentBox.focus();
  }

  source() {
    announce(document.body.classList.toggle("show-source") ? "Showing the source." : "Showing typeset text.");
    this.moveTo(this.current);
  }

  // The page comes again with the new cards, and the draft brings back the ratings.
  async showFresh() {
    if (!this.fresh.ready) return;
    this.sending = {};
    this.drafts.changed();
    await this.drafts.send();
    location.reload();
  }

  help() {
    document.getElementById("help").showModal();
  }

  giveUp() {
    this.stop("give_up");
  }

  badProblem() {
    this.stop("bad_problem");
  }

  stop(reason) {
    const dialog = document.getElementById("stop"), input = dialog.querySelector("input");
    for (const text of dialog.querySelectorAll(`[data-${reason}]`)) text.textContent = text.dataset[reason];
    input.value = this.commentBox.value.replaceAll("\n", " ");
    dialog.returnValue = "";
    dialog.onclose = () => {
      if (dialog.returnValue !== "stop") return;
      this.commentBox.value = input.value;
      this.commentBox.parentElement.hidden = false;
      this.drafts.changed();
      this.sendAnswer(reason);
    };
    dialog.showModal();
  }

  submit() {
    if (this.answer.ending) return this.sendAnswer(null);
    const open = this.answer.targets.find((target) => !target.judged);
    const hint = open ? `Step ${open.depth + 1} needs a rating first` : "Write the step, or give up";
    if (open) this.moveTo(open.card);
    this.view.find(".summary").textContent = hint;
    announce(hint);
  }

  skip() {
    const { skipUrl } = this.root.dataset;
    const begun = this.answer.submission().length > 0;
    if (skipUrl && (!begun || confirm("Skip this task, and leave your ratings of it?"))) this.send(skipUrl, {}, null);
  }

  retry() {
    const { url, reason } = this.failed;
    if (url === this.root.dataset.skipUrl) this.send(url, {}, null);
    else if (reason) this.sendAnswer(reason);
    else this.submit();
  }

  sendAnswer(reason) {
    const answer = {
      steps: this.answer.submission(), finish_reason: reason, comment: this.commentBox.value, total_time: this.clock.read(),
    };
    this.send(this.root.dataset.submitUrl, { answer: JSON.stringify(answer) }, reason);
  }

  send(url, values, reason) {
    this.sending = { url, reason };
    this.view.showFailure("");
    this.view.find(".summary").textContent = "Saving…";
    // Failures are handled in `answered`, whatever their kind.
    htmx.ajax("POST", url, { source: this.root, target: "#task", values, headers: csrfHeader() }).catch(() => {});
  }

  answered(xhr) {
    if (xhr.status === 200) return;
    [this.failed, this.sending] = [this.sending, null];
    this.view.show(this.answer, this.current);
    const explained = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain") && xhr.status < 500;
    if (xhr.status === 401) this.askToSignIn();
    else if (explained) this.view.showFailure(`Not saved. ${xhr.responseText}`, { link: "Reload and go on", href: location.href });
    else {
      const cause = xhr.status ? `The server answered with error ${xhr.status}.` : "The server cannot be reached.";
      this.view.showFailure(`Not saved. ${cause} Your ratings are kept in this browser.`, { retry: true });
    }
  }

  askToSignIn() {
    const href = document.getElementById("task").dataset.signInUrl;
    const text = "Not saved: you are signed out. Your ratings are kept in this browser.";
    this.view.showFailure(text, { retry: Boolean(this.failed), link: "Sign in again", href });
  }

  reportDraft(status) {
    if (this.sending) return;
    if (status === 401) this.askToSignIn();
    const state = { 204: "Draft saved", 409: "Already submitted in another tab" }[status];
    this.view.find(".draft-state").textContent = state ?? "Draft kept in this browser only";
  }
}
