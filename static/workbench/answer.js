// A labeler's answer to one task, and what follows from it. No DOM here.
// The server checks every rule again; these copies are so that a rating shows at once.

export const POSITIVE = 1, NEUTRAL = 0, NEGATIVE = -1;

const STOPS = ["give_up", "bad_problem"];

const blank = () => ({ ratings: [], flags: [], chosen: null, written: "", note: "", notes: [], tags: [], corrected_step: "" });
const touched = (step) => (
  step.ratings.length || step.flags.length || step.written || step.note || step.notes.length || step.corrected_step
);
const trimmed = (list, counts) => list.slice(0, list.findLastIndex(counts) + 1);
// Several times as fast as `structuredClone`, and every key press copies every step.
const copy = (step) => ({ ...step, ratings: [...step.ratings], flags: [...step.flags], notes: [...step.notes], tags: [...step.tags] });
const judged = (step, index) => (step.ratings[index] ?? null) !== null || step.flags.includes(index);

export class Answer {
  // `cards` are {parent, ends, optional}: a tree of candidate steps. `saved` is as the API takes it.
  // `tagging` is what the project asks about a negative step: {tags, requires_tag, requires_corrected_step}.
  constructor(mode, cards, saved = {}, tagging = { tags: [] }) {
    this.mode = mode;
    this.tagging = tagging;
    this.cards = cards;
    this.history = [];
    this.future = [];
    this.children = new Map();
    cards.forEach(({ parent }, card) => this.children.set(parent, [...this.following(parent), card]));
    this.load(saved);
  }

  load({ steps = [], finish_reason: reason }) {
    this.steps = steps.map((step) => copy({ ...blank(), ...step }));
    // Giving up, or reporting the problem, is part of the answer until it is taken back.
    this.stopped = STOPS.includes(reason) ? reason : null;
    this.layOut();
  }

  // All of the work, with what a later change has put out of sight.
  saved() {
    return { steps: trimmed(this.steps, touched).map(copy), finish_reason: this.stopped };
  }

  following(card) {
    return this.children.get(card) ?? [];
  }

  step(depth) {
    while (this.steps.length <= depth) this.steps.push(blank());
    return this.steps[depth];
  }

  // Sets `rows`, one a step with the cards on offer, and `ending`, which is null until the ratings are complete.
  layOut() {
    this.rows = [];
    this.ending = this.mode === "phase-1" ? this.walkTree() : this.walkSolution();
    this.targets = [];
    for (const { beyond, cards, depth, step } of this.rows) {
      if (!beyond) cards.forEach((card, index) => this.targets.push({ card, index, depth, judged: judged(step, index) }));
    }
  }

  walkSolution() {
    let error = null, complete = true;
    for (let offered = this.following(-1); offered.length; offered = this.following(offered[0])) {
      const depth = this.rows.length, step = this.step(depth);
      const beyond = this.mode === "phase-2" && error !== null;
      if (!beyond && !judged(step, 0)) complete = false;
      if (error === null && step.ratings[0] === NEGATIVE) error = depth;
      const withAlternatives = this.mode === "phase-2" && error === depth;
      const isError = !beyond && step.ratings[0] === NEGATIVE;
      this.rows.push({ depth, step, beyond, isError, cards: withAlternatives ? offered : offered.slice(0, 1) });
    }
    return complete ? { error } : null;
  }

  // A step keeps its tags and its corrected text through another rating, but they count only on an error.
  // A draft may also hold a tag that the project has since dropped.
  tagsOn({ isError, step }) {
    const given = isError ? step.tags.map((tag) => tag.toLowerCase()) : [];
    return given.length ? this.tagging.tags.filter((tag) => given.includes(tag.toLowerCase())) : [];
  }

  // What the project still wants to know about a row: "tag", "correction" or nothing.
  owedOn(row) {
    const { tags, requires_tag: needsTag, requires_corrected_step: needsCorrection } = this.tagging;
    if (!row.isError) return null;
    if (needsTag && tags.length && !this.tagsOn(row).length) return "tag";
    return needsCorrection && !row.step.corrected_step.trim() ? "correction" : null;
  }

  get ready() {
    return Boolean(this.stopped || (this.ending && !this.rows.some((row) => this.owedOn(row))));
  }

  // Fresh candidates that came after the labeler had gone on are left out.
  onOffer(card, depth) {
    const step = this.step(depth), passed = step.written || this.steps.slice(depth + 1).some(touched);
    const seen = Math.max(step.ratings.length, step.notes.length, ...step.flags.map((index) => index + 1));
    return this.following(card).filter((each, index) => !(passed && this.cards[each].optional && index >= seen));
  }

  // Where more candidates would be of use: the step in hand in phase 1, and otherwise the first error.
  frontier() {
    const isTree = this.mode === "phase-1";
    const row = isTree ? this.rows.findLast(({ cards }) => cards.length) : this.rows[this.ending?.error];
    if (!row) return null;
    return { path: this.rows.slice(0, row.depth).map(({ chosen }) => chosen ?? 0), offered: row.cards.length };
  }

  walkTree() {
    let card = -1, written = false;
    for (let depth = 0; ; depth++) {
      const step = this.step(depth), cards = written ? [] : this.onOffer(card, depth);
      const mayEnd = written || Boolean(this.cards[card]?.ends);
      if (!cards.length && !written) return { error: null };
      const row = { depth, step, cards };
      this.rows.push(row);
      const open = cards.filter((_, index) => !judged(step, index)).length;
      if (open) {
        row.unused = mayEnd && open === cards.length;
        return row.unused ? { error: null } : null;
      }
      row.best = [POSITIVE, NEUTRAL].find((rating) => step.ratings.includes(rating));
      if (row.best !== undefined) {
        row.chosen = step.ratings[step.chosen] === row.best ? step.chosen : step.ratings.indexOf(row.best);
        step.chosen = row.chosen;
        card = cards[row.chosen];
        continue;
      }
      row.editor = true;
      if (!step.written.trim()) {
        row.unused = !cards.length;
        return row.unused ? { error: null } : step.ratings.includes(NEGATIVE) ? { error: depth } : null;
      }
      written = true;
    }
  }

  // Comes before each undoable change. `at` is the card to go back to on undo.
  remember(at) {
    this.history.push({ at, saved: this.saved() });
    this.future = [];
  }

  replace(at, saved) {
    this.remember(at);
    this.load(saved);
  }

  stop(at, reason) {
    this.replace(at, { steps: this.steps, finish_reason: reason });
  }

  change(at, depth, edit) {
    this.remember(at);
    const wasComplete = this.ending;
    const before = this.rows[depth].chosen;
    edit(this.step(depth));
    this.layOut();
    if (this.mode === "phase-1" && this.rows[depth].chosen !== before) {
      // The later ratings were of candidates on another path.
      this.steps.length = depth + 1;
      this.layOut();
    }
    // Whoever goes on to finish the ratings has not given up after all.
    if (this.stopped === "give_up" && this.ending && !wasComplete) this.stopped = null;
  }

  rate({ card, depth, index }, rating) {
    this.change(card, depth, (step) => {
      while (step.ratings.length < index) step.ratings.push(null);
      step.ratings[index] = rating;
    });
  }

  flag({ card, depth, index }) {
    this.change(card, depth, (step) => {
      step.flags = step.flags.includes(index) ? step.flags.filter((i) => i !== index) : [...step.flags, index].sort();
    });
  }

  toggleTag(at, depth, tag) {
    this.change(at, depth, (step) => {
      const given = this.tagsOn(this.rows[depth]);
      step.tags = given.includes(tag) ? given.filter((each) => each !== tag) : [...given, tag];
    });
  }

  correct(depth, text) {
    this.step(depth).corrected_step = text;
  }

  mayChoose({ depth, index }) {
    const row = this.rows[depth];
    return row.best !== undefined && row.chosen !== index && row.step.ratings[index] === row.best;
  }

  choose({ card, depth, index }) {
    this.change(card, depth, (step) => { step.chosen = index; });
  }

  firstErrorAt({ card, depth }) {
    this.change(card, depth, (step) => {
      for (const earlier of this.steps.slice(0, depth)) {
        if (!judged(earlier, 0) || earlier.ratings[0] === NEGATIVE) earlier.ratings[0] = POSITIVE;
      }
      step.ratings[0] = NEGATIVE;
    });
  }

  // Rates up to the suggested first error, or to the end if that is null. Other ratings before it stay.
  adopt(at, error) {
    this.change(at, 0, () => {
      for (const { depth, step } of this.rows.slice(0, error === null ? undefined : error + 1)) {
        if (depth === error) step.ratings[0] = NEGATIVE;
        else if (!judged(step, 0) || step.ratings[0] === NEGATIVE) step.ratings[0] = POSITIVE;
      }
    });
  }

  // A step's `note` is on the solution's own step, and its `notes` are on the candidates, in their order.
  // In phase 1 no candidate is the solution's own, and only an answer made elsewhere has a `note`.
  usesNote({ depth, index }) {
    return index === 0 && (this.mode !== "phase-1" || this.step(depth).note !== "");
  }

  noteOn(place) {
    const step = this.step(place.depth);
    return this.usesNote(place) ? step.note : step.notes[place.index] ?? "";
  }

  setNote(place, text) {
    const step = this.step(place.depth);
    if (this.usesNote(place)) step.note = text;
    else {
      while (step.notes.length < place.index) step.notes.push("");
      step.notes[place.index] = text;
      step.notes = trimmed(step.notes, Boolean);
    }
    this.layOut();
  }

  write(depth, text) {
    this.step(depth).written = text;
    this.layOut();
  }

  // Each of these two takes the card in hand, and gives the one to go to, or undefined if nothing was changed.
  undo(at) {
    return this.travel(at, this.history, this.future);
  }

  redo(at) {
    return this.travel(at, this.future, this.history);
  }

  travel(at, from, to) {
    const next = from.pop();
    if (!next) return undefined;
    const { steps: typed, rows } = this;
    to.push({ at, saved: this.saved() });
    this.load(next.saved);
    // Typed text stays, as far as the path is the same: beyond that it is about other candidates.
    for (const [depth, { note, notes, written, corrected_step }] of typed.entries()) {
      Object.assign(this.step(depth), note && { note }, notes.length && { notes }, written && { written }, corrected_step && { corrected_step });
      if (rows[depth]?.chosen !== this.rows[depth]?.chosen) break;
    }
    this.layOut();
    return next.at ?? at;
  }

  // What to send: only what is on screen and counts.
  submission() {
    const steps = this.rows.filter((row) => !row.beyond && !row.unused).map(({ step, cards, chosen, editor, isError }) => ({
      ratings: step.ratings.slice(0, cards.length),
      flags: step.flags.filter((index) => index < cards.length),
      chosen: chosen ?? null,
      written: editor ? step.written : "",
      note: step.note,
      notes: trimmed(step.notes.slice(0, cards.length), Boolean),
      tags: this.tagsOn({ step, isError }),
      corrected_step: isError ? step.corrected_step : "",
    }));
    return { steps: trimmed(steps, touched), finish_reason: this.stopped };
  }
}
