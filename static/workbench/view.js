// Shows an Answer in the cards that the server rendered.

import { fit, refit } from "../fit.js";
import { NEGATIVE, NEUTRAL, POSITIVE } from "./answer.js";
import { Outline } from "./outline.js";
import { post } from "./requests.js";

export const RATINGS = { positive: POSITIVE, neutral: NEUTRAL, negative: NEGATIVE };
const PREVIEW_DELAY = 150;
const STOPPED = { give_up: "Given up", bad_problem: "Reported as a bad problem" };
const DRAFT_STATES = {
  restored: "Draft restored, not yet submitted",
  saving: "Saving the draft…",
  saved: "Draft saved",
  local: "Draft kept in this browser only",
  nowhere: "Draft not saved. Keep this page open.",
  submitted: "Already submitted in another tab",
};

const clone = (id) => document.getElementById(id).content.cloneNode(true);
const nameOf = (rating) => Object.keys(RATINGS).find((name) => RATINGS[name] === rating);

// Setting the same text again would still lay the page out.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export class View {
  constructor(root) {
    this.root = root;
    this.found = new Map();
    this.list = root.querySelector(".steps");
    this.cards = [...this.list.querySelectorAll(":scope > .step")];
    this.outline = new Outline(root.querySelector(".outline"));
    this.editors = [];
    this.shown = new Set(this.cards.filter((card) => !card.hidden));
    // The cards whose box for a note, or for a corrected step, is open though it may be empty.
    this.openNote = this.openCorrection = null;
    this.commentBox = this.find("#comment");
    // Each card gets its buttons now, since they take some of the width that its formulas are fitted to.
    for (const card of this.shown) card.append(clone("step-controls"));
    refit(root);
  }

  // For what the server rendered. A search goes through every step, so its result is kept.
  find(selector) {
    if (!this.found.has(selector)) this.found.set(selector, this.root.querySelector(selector));
    return this.found.get(selector);
  }

  tree() {
    return this.cards.map(({ dataset }) => ({ parent: Number(dataset.parent), ends: "ends" in dataset, optional: "optional" in dataset }));
  }

  show(answer, current) {
    const shown = new Set();
    for (const row of answer.rows) {
      row.cards.forEach((card, index) => shown.add(this.showCard(answer, row, index, card === current)));
      if (row.editor) shown.add(this.showEditor(row));
    }
    for (const element of this.shown) if (!shown.has(element)) element.hidden = true;
    for (const element of shown) {
      if (this.shown.has(element)) continue;
      element.hidden = false;
      fit(element);
    }
    this.shown = shown;
    this.find("[data-action=submit]").ariaDisabled = !answer.ready;
    this.find("[data-action=undo]").ariaDisabled = !answer.history.length;
    this.find("[data-action=redo]").ariaDisabled = !answer.future.length;
    setText(this.find(".summary"), summary(answer));
    this.showComment(answer.stopped);
  }

  showComment(stopped) {
    const label = this.find(".comment label"), notice = this.find(".stopped");
    setText(label, label.dataset[stopped ? "reason" : "comment"]);
    if (stopped || this.commentBox.value) this.commentBox.parentElement.hidden = false;
    notice.hidden = !stopped;
    notice.querySelector("span").textContent = stopped ? `${STOPPED[stopped]}.` : "";
  }

  openThinking() {
    const thinking = this.find(".thinking");
    thinking.open = true;
    fit(thinking);
  }

  showDraftState(state) {
    setText(this.find(".draft-state"), DRAFT_STATES[state] ?? "");
  }

  showCard(answer, row, index, isCurrent) {
    const card = this.cards[row.cards[index]];
    const rating = row.beyond ? null : row.step.ratings[index] ?? null;
    const flagged = !row.beyond && row.step.flags.includes(index);
    const mayChoose = answer.mayChoose({ depth: row.depth, index });
    const noted = row.beyond ? "" : answer.noteOn({ depth: row.depth, index });
    const withNote = noted !== "" || this.openNote === card;
    const error = index === 0 && row.isError && {
      tags: answer.tagsOn(row), text: row.step.corrected_step, open: this.openCorrection === card, owed: answer.owedOn(row),
    };
    // A key press changes two or three cards of what may be hundreds.
    const state = [rating, flagged, isCurrent, row.beyond, row.chosen, row.cards.length, mayChoose, withNote, noted, error && JSON.stringify(error)];
    if (card.state?.every((part, place) => part === state[place])) return card;
    if (!card.querySelector(".controls")) card.append(clone("step-controls"));
    card.state = state;

    const isTree = answer.mode === "phase-1", several = row.cards.length > 1;
    const role = isTree ? several && `Candidate ${index + 1} of ${row.cards.length}` : index > 0 && `Alternative ${index}`;
    const tags = [role, several && row.chosen === index && "→ the path goes on from here", flagged && "⚑ Flagged"];
    card.querySelector(".tags").textContent = tags.filter(Boolean).join(" · ");
    card.dataset.rating = rating ?? "";
    card.tabIndex = isCurrent ? 0 : -1;
    card.ariaCurrent = isCurrent ? "step" : null;
    card.classList.toggle("current", isCurrent);
    card.classList.toggle("beyond", Boolean(row.beyond));
    card.classList.toggle("branch", !isTree && index > 0);
    card.classList.toggle("opens", isTree && index === 0 && row.depth > 0);
    card.classList.toggle("passed", row.chosen !== undefined && row.chosen !== index);

    const name = `step ${row.depth + 1}${role ? `, ${role.toLowerCase()}` : ""}`;
    card.querySelector(".controls").ariaLabel = `Rating of ${name}`;
    this.showDiagnosis(card, row.depth, error);
    if (index === 0) this.outline.mark(row.depth, { rating, flagged, current: isCurrent, beyond: Boolean(row.beyond) });
    for (const button of card.querySelectorAll("button")) button.tabIndex = isCurrent ? 0 : -1;
    for (const button of card.querySelectorAll(".rate")) button.ariaPressed = RATINGS[button.dataset.action] === rating;
    card.querySelector("[data-action=flag]").ariaPressed = flagged;
    card.querySelector("[data-action=choose]").hidden = !mayChoose;
    card.querySelector("[data-action=jump]")?.toggleAttribute("hidden", isTree || index > 0);
    const note = card.querySelector(".note");
    Object.assign(note, { hidden: !withNote, ariaLabel: `Note on ${name}` });
    Object.assign(note.dataset, { depth: row.depth, index });
    if (note.value !== noted) note.value = noted;
    return card;
  }

  // The tags and the corrected text of a negative step.
  showDiagnosis(card, depth, error) {
    if (error && !card.querySelector(".diagnosis")) card.append(this.find(".step-diagnosis").content.cloneNode(true));
    const panel = card.querySelector(".diagnosis");
    if (panel) panel.hidden = !error;
    if (!error) return;
    panel.dataset.owed = error.owed ?? "";
    for (const chip of panel.querySelectorAll("[data-tag]")) chip.ariaPressed = error.tags.includes(chip.dataset.tag);
    const box = panel.querySelector(".correction"), open = error.open || error.text !== "";
    Object.assign(box, { hidden: !open, ariaLabel: `Step ${depth + 1} as it should have been` });
    box.dataset.depth = depth;
    if (box.value !== error.text) box.value = error.text;
    panel.querySelector("[data-action=correct]").hidden = open;
    panel.querySelector("[data-action=copyStep]").hidden = !open || error.text !== "";
  }

  // The tag that a key stands for, if any.
  tagFor(key) {
    return [...this.find(".step-diagnosis").content.querySelectorAll("[data-tag]")].find(({ dataset }) => dataset.key === key)?.dataset.tag;
  }

  // What `O` opens: the folds that lead up to a step, or else those that follow it.
  foldsAt(card) {
    const within = (element) => [...element?.matches(".context") ? element.querySelectorAll(".fold") : []];
    const before = [...within(card.previousElementSibling), ...card.querySelectorAll(".fold")];
    return before.length ? before : within(card.nextElementSibling);
  }

  pointAtFolds(card) {
    for (const fold of this.pointed ?? []) fold.classList.remove("keyed");
    this.pointed = card ? this.foldsAt(card) : [];
    for (const fold of this.pointed) fold.classList.add("keyed");
  }

  showEditor({ depth, step, cards }) {
    // Editors come after every card, in order: nothing sampled follows a written step.
    while (this.editors.length <= depth) {
      this.editors.push(this.list.appendChild(clone("step-editor").firstElementChild));
      this.editors.at(-1).hidden = true;
    }
    const editor = this.editors[depth], box = editor.querySelector("textarea");
    editor.querySelector(".number").textContent = depth + 1;
    editor.querySelector(".prompt").textContent = cards.length
      ? `No candidate is good. Write step ${depth + 1} yourself, or submit as it is.`
      : `Write step ${depth + 1}, or submit if the solution is complete.`;
    box.dataset.depth = depth;
    if (box.value !== step.written) {
      box.value = step.written;
      this.preview(box);
    }
    return editor;
  }

  preview(box) {
    clearTimeout(box.timer);
    box.timer = setTimeout(async () => {
      const text = box.value;
      const reply = await post(document.getElementById("task").dataset.previewUrl, { text });
      if (box.value !== text) return;
      const preview = box.closest(".editor").querySelector(".preview");
      preview.innerHTML = reply.ok ? reply.text.trim() : "";
      fit(preview);
    }, PREVIEW_DELAY);
  }

  // The box for a written step, from `depth` on.
  editorFrom(depth) {
    return this.editors.slice(depth).find((editor) => !editor.hidden)?.querySelector("textarea");
  }

  focus(element) {
    element?.focus({ preventScroll: true });
    const card = element?.closest(".step");
    if (card && card === element) this.reveal(card);
    else if (card && card.offsetHeight > innerHeight / 2) element.scrollIntoView({ block: "nearest" });
    else (card ?? element)?.scrollIntoView({ block: "nearest" });
  }

  // Shows a step with what leads up to it: the turns before it, and the tags of an error just above.
  // Those get half of the room at most, and a step that is too tall is shown from its start.
  reveal(card) {
    let lead = card.previousElementSibling?.matches(".context") ? card.previousElementSibling : card;
    lead = lead.previousElementSibling?.querySelector(".diagnosis:not([hidden])") ?? lead;
    const { scrollMarginTop, scrollMarginBottom } = getComputedStyle(card), own = card.getBoundingClientRect();
    const ceiling = Number.parseFloat(scrollMarginTop), floor = innerHeight - Number.parseFloat(scrollMarginBottom);
    const spare = Math.max(floor - ceiling - own.height, (floor - ceiling) / 2);
    const top = Math.max(lead.offsetParent ? lead.getBoundingClientRect().top : own.top, own.top - spare);
    scrollBy(0, Math.min(top - ceiling, Math.max(0, own.bottom - floor)));
  }

  showFailure(text, { retry = false, link = "", href = "" } = {}) {
    const failure = this.find(".failure");
    failure.hidden = !text;
    failure.querySelector("span").textContent = text;
    failure.querySelector("button").hidden = !retry;
    Object.assign(failure.querySelector("a"), { hidden: !link, textContent: link, href });
  }
}

export function announce(text) {
  document.getElementById("announcer").textContent = text;
}

export function announceRating({ depth }, rating, answer) {
  announce(`Step ${depth + 1} ${nameOf(rating)}.${answer.ready ? ` ${summary(answer)}. Enter submits.` : ""}`);
}

export function owing(answer) {
  const row = answer.rows.find((each) => answer.owedOn(each));
  return row && `Step ${row.depth + 1} needs ${answer.owedOn(row) === "tag" ? "a tag" : "a corrected step"}`;
}

function summary(answer) {
  const { ending, stopped, targets, mode } = answer;
  if (stopped) return STOPPED[stopped];
  if (owing(answer)) return owing(answer);
  if (ending) return ending.error === null ? "No error" : `First error at step ${ending.error + 1}`;
  if (mode === "phase-1") return `At step ${targets.at(-1).depth + 1}`;
  return `${targets.filter((target) => target.judged).length} of ${targets.length} rated`;
}
