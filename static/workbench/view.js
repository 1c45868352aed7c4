// Shows an Answer in the cards that the server rendered.

import { fit, refit } from "../fit.js";
import { NEGATIVE, NEUTRAL, POSITIVE } from "./answer.js";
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

export class View {
  constructor(root) {
    this.root = root;
    this.list = root.querySelector(".steps");
    this.cards = [...this.list.children];
    this.editors = [];
    this.shown = new Set(this.cards.filter((card) => !card.hidden));
    this.openNote = null;
    this.commentBox = this.find("#comment");
    // Each card gets its buttons now, since they take some of the width that its formulas are fitted to.
    for (const card of this.shown) card.append(clone("step-controls"));
    refit(root);
  }

  find(selector) {
    return this.root.querySelector(selector);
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
    for (const element of this.shown) element.hidden = !shown.has(element);
    for (const element of shown) {
      element.hidden = false;
      if (!this.shown.has(element)) fit(element);
    }
    this.shown = shown;
    this.find("[data-action=submit]").ariaDisabled = !answer.ending && !answer.stopped;
    this.find("[data-action=undo]").ariaDisabled = !answer.history.length;
    this.find("[data-action=redo]").ariaDisabled = !answer.future.length;
    this.find(".summary").textContent = summary(answer);
    this.showComment(answer.stopped);
  }

  showComment(stopped) {
    const label = this.find(".comment label"), notice = this.find(".stopped");
    label.textContent = label.dataset[stopped ? "reason" : "comment"];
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
    this.find(".draft-state").textContent = DRAFT_STATES[state] ?? "";
  }

  showCard(answer, row, index, isCurrent) {
    const card = this.cards[row.cards[index]];
    const rating = row.beyond ? null : row.step.ratings[index] ?? null;
    const flagged = !row.beyond && row.step.flags.includes(index);
    const mayChoose = answer.mayChoose({ depth: row.depth, index });
    const noted = row.beyond ? "" : answer.noteOn({ depth: row.depth, index });
    const withNote = noted !== "" || this.openNote === card;
    // A key press changes two or three cards of what may be hundreds.
    const state = JSON.stringify([rating, flagged, isCurrent, row.beyond, row.chosen, row.cards.length, mayChoose, withNote, noted]);
    if (card.state === state) return card;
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
    (element?.closest(".step") ?? element)?.scrollIntoView({ block: "nearest" });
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
  announce(`Step ${depth + 1} ${nameOf(rating)}.${answer.ending ? ` ${summary(answer)}. Enter submits.` : ""}`);
}

function summary({ ending, stopped, targets, mode }) {
  if (stopped) return STOPPED[stopped];
  if (ending) return ending.error === null ? "No error" : `First error at step ${ending.error + 1}`;
  if (mode === "phase-1") return `At step ${targets.at(-1).depth + 1}`;
  return `${targets.filter((target) => target.judged).length} of ${targets.length} rated`;
}
