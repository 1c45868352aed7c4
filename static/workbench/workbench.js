// One task on the page: turns keys and clicks into changes of the answer, and sends it.

import { Answer, NEGATIVE } from "./answer.js";
import { Clock } from "./clock.js";
import { Drafts } from "./drafts.js";
import { Fresh } from "./fresh.js";
import { csrfHeader } from "./requests.js";
import { readPlace, writePlace } from "./storage.js";
import { announce, announceRating, owing, RATINGS, View } from "./view.js";

// Opens them all, or closes them if all are open. Gives which it did.
function toggle(folds) {
  const open = folds.some((fold) => !fold.open);
  for (const fold of folds) fold.open = open;
  announce(open ? "Opened." : "Folded.");
  return open;
}

export class Workbench {
  constructor(root) {
    this.root = root;
    this.view = new View(root);
    this.life = new AbortController();
    const { mode, key, draftUrl } = root.dataset, { signal } = this.life;
    const [stored, draft, tagging] = ["#stored", "#draft", "#tagging"].map((id) => JSON.parse(root.querySelector(id).textContent));
    // A correction starts from the stored answer, and any other task from nothing.
    this.start = stored ?? {};
    this.answer = new Answer(mode, this.view.tree(), this.start, tagging);
    this.commentBox = this.view.commentBox;
    this.commentBox.value = this.start.comment ?? "";
    this.untouched = this.content();
    this.fresh = new Fresh(root, signal);
    this.clock = new Clock(signal);
    this.clock.atLeast(this.start.total_time ?? 0);
    this.drafts = new Drafts({
      key, url: draftUrl, signal,
      read: () => ({ ...this.answer.saved(), comment: this.commentBox.value, total_time: this.clock.read(), pristine: this.pristine }),
      show: (newer) => this.showDraft(newer),
      report: () => this.reportDraft(),
    });
    root.addEventListener("click", (event) => this.clicked(event));
    root.addEventListener("toggle", () => this.fitSetup(), { capture: true });
    root.addEventListener("input", (event) => this.typed(event.target));
    root.addEventListener("htmx:beforeOnLoad", ({ detail }) => detail.xhr.status === 200 && this.finish());
    root.addEventListener("htmx:afterRequest", ({ detail }) => this.answered(detail.xhr));
    addEventListener("pagehide", () => this.keepPlace(), { signal });

    this.drafts.restore(draft);
    this.returnToPlace();
    // The font of formulas changes the height of every step above this one.
    document.fonts.addEventListener("loadingdone", () => {
      if (this.current !== 0 && document.activeElement.matches(".step.current")) this.view.focus(document.activeElement);
    }, { signal });
  }

  close() {
    this.life.abort();
  }

  finish() {
    this.close();
    this.drafts.discard();
  }

  moveOn() {
    this.sending = {};
    this.root.hidden = true;
    // If no other task comes in its place, this one is shown after all.
    htmx.ajax("GET", this.root.dataset.nextUrl, { target: "#task" }).catch(() => {}).then(() => {
      this.sending = null;
      this.root.hidden = false;
    });
  }

  content() {
    return JSON.stringify([this.answer.submission(), this.commentBox.value]);
  }

  // Whether the page shows just what it would without any draft.
  get pristine() {
    return this.content() === this.untouched;
  }

  load(saved) {
    this.answer.replace(this.current, saved);
    this.commentBox.value = saved.comment ?? "";
    this.moveTo(this.firstOpen());
  }

  showDraft(draft) {
    const before = this.content(), hadWork = !this.pristine;
    this.load(draft);
    this.clock.atLeast(draft.total_time ?? 0);
    // Undo is for a draft that took the place of other work, not for the first one that a page shows.
    if (!hadWork || before === this.content()) this.answer.history.pop();
    else announce("Showing your later work from another tab or browser. Undo brings back what was here.");
    this.view.show(this.answer, this.current);
  }

  firstOpen() {
    return this.answer.targets.find((target) => !target.judged)?.card;
  }

  // After a reload the labeler is where they were, unless the work or the candidates have changed meanwhile.
  keepPlace() {
    const thinking = this.view.find(".thinking")?.open;
    writePlace({ key: this.root.dataset.key, version: this.version(), card: this.current, thinking });
  }

  returnToPlace() {
    const place = readPlace(), sameTask = Boolean(place?.key) && place.key === this.root.dataset.key;
    if (sameTask && place.thinking) this.view.openThinking();
    const card = sameTask && place.version === this.version() ? place.card : this.firstOpen();
    // A new task is read from its top, however long its first step is.
    this.moveTo(card, { scroll: card !== 0 });
  }

  version() {
    return `${this.drafts.savedAt}:${this.view.cards.length}`;
  }

  get target() {
    return this.answer.targets.find(({ card }) => card === this.current);
  }

  // With `scroll` off the page stays where it is, as when a button at the end of a long step was pressed.
  moveTo(card, { scroll = true } = {}) {
    this.current = card;
    this.current = (this.target ?? this.answer.targets.at(-1))?.card;
    this.view.show(this.answer, this.current);
    const element = this.view.cards[this.current];
    this.view.pointAtFolds(element);
    if (scroll) this.view.focus(element);
    else element?.focus({ preventScroll: true });
    this.view.outline.follow(this.target?.depth);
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

  // Stays on an error, with its tags in sight, or with its box open if only the corrected text is missing.
  diagnose(row) {
    this.moveTo(row.cards[0], { scroll: false });
    if (this.answer.owedOn(row) === "correction") this.correct();
    else this.view.cards[this.current].querySelector(".diagnosis").scrollIntoView({ block: "nearest" });
  }

  // `given` has the `tag` to toggle, and says whether the `pointer` or the `shift` key was used.
  run(action, given = {}) {
    if (this.sending) return;
    if (action in RATINGS) this.rate(RATINGS[action], given);
    else this[action](given);
  }

  clicked({ target, detail }) {
    const entry = target.closest(".outline [data-depth]");
    if (entry) return this.goTo(Number(entry.dataset.depth));
    // A tap beside the open outline only puts it away.
    if (this.view.outline.open && !target.closest(".aside")) {
      const covering = getComputedStyle(this.view.outline.element).position === "fixed";
      this.showOutline({ open: false });
      if (covering) return;
    }
    const card = this.view.cards.indexOf(target.closest(".step"));
    const { action, tag } = target.closest("[data-action]")?.dataset ?? {};
    const picking = !action && !target.closest("textarea") && getSelection().isCollapsed;
    if ((action || picking) && this.answer.targets.some((each) => each.card === card)) this.moveTo(card, { scroll: false });
    // Enter is for submitting, and would fold this again if it kept the focus.
    else if (detail && target.closest(".fold > summary")) this.moveTo(this.current, { scroll: false });
    if (action) this.run(action, { tag, pointer: detail > 0 });
  }

  typed(box) {
    if (box === this.view.outline.box) return;
    const depth = Number(box.dataset.depth);
    if (box.matches(".correction")) {
      this.answer.correct(depth, box.value);
      this.view.openCorrection = box.closest(".step");
    } else if (box.matches(".note")) {
      this.answer.setNote({ depth, index: Number(box.dataset.index) }, box.value);
      this.view.openNote = box.closest(".step");
    } else if (box !== this.commentBox) {
      this.answer.write(depth, box.value);
      this.view.preview(box);
    }
    this.view.show(this.answer, this.current);
    this.drafts.changed();
  }

  // Enter or Esc in a text box.
  leave(box, onward) {
    this.view.openNote = this.view.openCorrection = null;
    if (box === this.view.outline.box) {
      const depth = this.view.outline.wanted ?? this.answer.targets.find((target) => !target.judged)?.depth;
      this.goTo((onward ? depth : null) ?? this.target.depth);
    } else if (box.matches(".correction")) {
      const row = this.answer.rows[box.dataset.depth];
      if (onward && this.waitedOn === row.depth && !this.answer.owedOn(row)) this.goOn();
      else this.moveTo(this.current, { scroll: false });
    } else if (onward && box.closest(".editor")) {
      this.view.focus(this.view.editorFrom(Number(box.dataset.depth) + 1) ?? this.view.find("[data-action=submit]"));
    } else this.moveTo(this.current);
  }

  // The actions that keys and buttons name.

  rate(rating, { pointer }) {
    const { target } = this;
    if (!target) return;
    this.answer.rate(target, rating);
    announceRating(target, rating, this.answer);
    // The next step could push the tags out of a pointer's reach. A key reaches them from there too.
    this.afterRating(target, pointer && this.answer.tagging.tags.length > 0);
  }

  afterRating({ depth, index }, wait) {
    const row = this.answer.rows[depth];
    if (index > 0 || !row.isError || !(wait || this.answer.owedOn(row))) return this.goOn();
    this.drafts.changed();
    this.waitedOn = depth;
    this.diagnose(row);
  }

  goOn() {
    this.waitedOn = null;
    this.advance();
  }

  // The error that a tag or a corrected text is for: the step in hand, or the nearest negative one above it.
  get error() {
    return this.answer.rows.findLast((row) => row.isError && row.depth <= this.target?.depth);
  }

  tag({ tag, pointer }) {
    if (!this.error) return announce("Rate a step negative first.");
    const { depth } = this.error;
    this.answer.toggleTag(this.current, depth, tag);
    const row = this.answer.rows[depth], given = this.answer.tagsOn(row);
    announce(`Step ${depth + 1}: ${given.join(", ") || "no tag"}.`);
    if (this.waitedOn === depth && given.length && !this.answer.owedOn(row) && !pointer) return this.goOn();
    this.drafts.changed();
    if (this.answer.owedOn(row) === "correction") return this.diagnose(row);
    this.moveTo(this.current, { scroll: false });
    this.view.cards[row.cards[0]].querySelector(".diagnosis").scrollIntoView({ block: "nearest" });
  }

  correct() {
    if (!this.error) return announce("Rate a step negative first.");
    const card = this.view.cards[this.error.cards[0]];
    this.view.openCorrection = card;
    this.view.show(this.answer, this.current);
    this.view.focus(card.querySelector(".correction"));
  }

  // A slip is quicker to mend than to type again.
  copyStep() {
    const card = this.view.cards[this.current], box = card.querySelector(".correction");
    box.value = card.querySelector(".source").textContent.slice(0, box.maxLength);
    this.typed(box);
    this.view.focus(box);
  }

  goTo(depth) {
    const { beyond, cards: [card] } = this.answer.rows[depth];
    this.showOutline({ open: false });
    // A step after the first error can be read, but not rated.
    this.moveTo(beyond ? this.current : card, { scroll: !beyond });
    if (beyond) this.view.reveal(this.view.cards[card]);
  }

  showOutline({ open = !this.view.outline.open }) {
    if (!this.view.outline.element) return;
    this.view.find("[data-action=showOutline]").ariaExpanded = this.view.outline.open = open;
    this.view.outline.follow(this.target?.depth);
  }

  askWhere() {
    this.showOutline({ open: true });
    this.view.outline.box?.focus({ preventScroll: true });
  }

  unfold({ shift }) {
    const card = this.view.cards[this.current], folds = shift ? [...this.view.list.querySelectorAll(".fold")] : this.view.foldsAt(card);
    if (!folds.length) return;
    const open = toggle(folds);
    if (open && !shift) folds[0].scrollIntoView({ block: "nearest" });
    else this.view.focus(card);
  }

  showSetup({ shift }) {
    const folds = [...this.root.querySelectorAll(`.setup .${shift ? "tools" : "system"}`)];
    if (!folds.length) return;
    const open = toggle(folds), problem = this.view.find(".problem");
    this.fitSetup();
    this.moveTo(this.current);
    if (!open) return;
    // The arrows now scroll it, and the rating keys still work.
    problem.scrollTop = folds[0].offsetTop;
    problem.focus({ preventScroll: true });
  }

  fitSetup() {
    this.root.classList.toggle("reading-setup", Boolean(this.root.querySelector(".setup [open]")));
  }

  jump() {
    const { target } = this;
    if (!("jump" in this.root.dataset) || this.answer.mode === "phase-1" || target?.index !== 0) return;
    this.answer.firstErrorAt(target);
    announceRating(target, NEGATIVE, this.answer);
    this.afterRating(target);
  }

  adopt() {
    const suggested = this.view.find(".suggestion")?.dataset.firstError;
    if (suggested === undefined) return;
    const error = suggested === "" ? null : Number(suggested);
    this.answer.adopt(this.current, error);
    this.current = this.answer.rows.at(error ?? -1).cards[0];
    announce("Rated as suggested. Change what is wrong, then submit.");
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
    this.travelled(this.answer.undo(this.current), "Undone.");
  }

  redo() {
    this.travelled(this.answer.redo(this.current), "Redone.");
  }

  travelled(card, news) {
    if (card === undefined) return;
    this.drafts.changed();
    this.moveTo(card);
    announce(news);
  }

  discardChanges() {
    this.load(this.start);
    this.drafts.changed();
    announce("This is your stored label.");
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
    const card = this.view.cards[this.current];
    this.view.openNote = card;
    this.view.show(this.answer, this.current);
    this.view.focus(card.querySelector(".note"));
  }

  write() {
    if (this.answer.mode === "phase-1") this.view.focus(this.view.editorFrom(0));
    else this.correct();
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
    await this.drafts.send();
    this.sending = null;
    // Without the server, a reload would leave the labeler on the browser's error page.
    if (this.drafts.status) location.reload();
    else this.view.showFailure("The candidates cannot be shown, since the server cannot be reached.");
  }

  help() {
    document.getElementById("help").showModal();
  }

  // On a phone the ways to leave a task are behind this button, out of the way of a thumb.
  showExits() {
    const button = this.view.find("[data-action=showExits]");
    button.ariaExpanded = button.ariaExpanded !== "true";
    this.view.find(".exits").scrollIntoView({ block: "nearest" });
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
      this.answer.stop(this.current, reason);
      this.drafts.changed();
      this.submit();
    };
    dialog.showModal();
  }

  takeBack() {
    this.answer.stop(this.current, null);
    this.drafts.changed();
    this.moveTo(this.firstOpen());
  }

  submit() {
    const { stopped, ending } = this.answer;
    if (stopped && !this.commentBox.value.trim()) return this.stop(stopped);
    if (this.answer.ready) return this.sendAnswer();
    if (ending) {
      this.diagnose(this.answer.rows.find((row) => this.answer.owedOn(row)));
      return announce(owing(this.answer));
    }
    const open = this.answer.targets.find((target) => !target.judged);
    const hint = open ? `Step ${open.depth + 1} needs a rating first` : "Write the step, or give up";
    if (open) this.moveTo(open.card);
    this.view.find(".summary").textContent = hint;
    announce(hint);
  }

  skip() {
    const { skipUrl } = this.root.dataset;
    const begun = this.answer.submission().steps.length > 0;
    if (skipUrl && (!begun || confirm("Skip this task, and leave your ratings of it?"))) this.send(skipUrl, {});
  }

  retry() {
    const { url } = this.failed;
    if (url === this.root.dataset.skipUrl) this.send(url, {});
    else this.submit();
  }

  sendAnswer() {
    const answer = { ...this.answer.submission(), comment: this.commentBox.value, total_time: this.clock.read() };
    this.send(this.root.dataset.submitUrl, { answer: JSON.stringify(answer) });
  }

  send(url, values) {
    this.sending = { url };
    this.view.showFailure("");
    this.view.find(".summary").textContent = "Saving…";
    // Failures are handled in `answered`, whatever their kind.
    htmx.ajax("POST", url, { source: this.root, target: "#task", values, headers: csrfHeader() }).catch(() => {});
  }

  answered(xhr) {
    if (xhr.status === 200) return;
    [this.failed, this.sending] = [this.sending, null];
    this.view.show(this.answer, this.current);
    const isText = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
    const explained = isText && xhr.status < 500;
    if (xhr.status === 401) this.askToSignIn();
    else if (explained) this.view.showFailure(`Not saved. ${xhr.responseText}`, { link: "Reload and go on", href: this.root.dataset.reloadUrl || location.href });
    else {
      let cause = xhr.status ? `The server answered with error ${xhr.status}.` : "The server cannot be reached.";
      // The server says so when its disk is full.
      if (isText && xhr.status === 503) cause = xhr.responseText;
      this.view.showFailure(`Not saved. ${cause} Your ratings are kept in this browser.`, { retry: true });
    }
  }

  askToSignIn() {
    const href = document.getElementById("task").dataset.signInUrl;
    const text = "Not saved: you are signed out. Your ratings are kept in this browser.";
    this.view.showFailure(text, { retry: Boolean(this.failed), link: "Sign in again", href });
    this.askedToSignIn = true;
  }

  reportDraft() {
    const { status, state, url, key } = this.drafts, unsaved = this.view.find(".unsaved");
    if (unsaved) unsaved.hidden = this.pristine;
    if (this.sending) return;
    if (status === 401) this.askToSignIn();
    else if (status === 204 && this.askedToSignIn && !this.failed) this.view.showFailure("");
    this.view.showDraftState(url || (key && !unsaved && !this.pristine) ? state : "none");
  }
}
