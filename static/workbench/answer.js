// A labeler's answer to one task, and what follows from it. No DOM here.
// The server checks every rule again; these copies are so that a rating shows at once.

export const POSITIVE = 1, NEUTRAL = 0, NEGATIVE = -1;

const blank = () => ({ ratings: [], flags: [], chosen: null, written: "", note: "" });
const touched = (step) => step.ratings.length || step.flags.length || step.written || step.note;
const judged = (step, index) => (step.ratings[index] ?? null) !== null || step.flags.includes(index);

export class Answer {
  // `cards` are {parent, ends, optional}: a tree of candidate steps. `steps` are as the API takes them.
  constructor(mode, cards, steps = []) {
    this.mode = mode;
    this.cards = cards;
    this.steps = steps;
    this.history = [];
    this.children = new Map();
    cards.forEach(({ parent }, card) => this.children.set(parent, [...this.following(parent), card]));
    this.layOut();
  }

  following(card) {
    return this.children.get(card) ?? [];
  }

  step(depth) {
    while (this.steps.length <= depth) this.steps.push(blank());
    return this.steps[depth];
  }

  // Sets `rows`, one a step with the cards on offer, and `ending`, which is null until it can be submitted.
  layOut() {
    this.rows = [];
    this.ending = this.mode === "phase-1" ? this.walkTree() : this.walkSolution();
    this.targets = this.rows.filter((row) => !row.beyond).flatMap((row) => row.cards.map((card, index) => (
      { card, index, depth: row.depth, judged: judged(row.step, index) }
    )));
  }

  walkSolution() {
    let error = null, complete = true;
    for (let offered = this.following(-1); offered.length; offered = this.following(offered[0])) {
      const depth = this.rows.length, step = this.step(depth);
      const beyond = this.mode === "phase-2" && error !== null;
      if (!beyond && !judged(step, 0)) complete = false;
      if (error === null && step.ratings[0] === NEGATIVE) error = depth;
      const withAlternatives = this.mode === "phase-2" && error === depth;
      this.rows.push({ depth, step, beyond, cards: withAlternatives ? offered : offered.slice(0, 1) });
    }
    return complete ? { error } : null;
  }

  // Fresh candidates that came after the labeler had gone on are left out.
  onOffer(card, depth) {
    const step = this.step(depth), passed = step.written || this.steps.slice(depth + 1).some(touched);
    const seen = Math.max(step.ratings.length, ...step.flags.map((index) => index + 1));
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

  // One undoable change. `at` is the card to go back to on undo.
  change(at, depth, edit) {
    this.history.push({ at, steps: structuredClone(this.steps) });
    const before = this.rows[depth].chosen;
    edit(this.step(depth));
    this.layOut();
    if (this.mode === "phase-1" && this.rows[depth].chosen !== before) {
      // The later ratings were of candidates on another path.
      this.steps.length = depth + 1;
      this.layOut();
    }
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

  // Gives the card that was changed. Typed text is not undone: it would be lost for good.
  undo() {
    const last = this.history.pop();
    if (!last) return undefined;
    const typed = this.steps;
    this.steps = last.steps;
    typed.forEach(({ note, written }, depth) => {
      if (note) this.step(depth).note = note;
      if (written) this.step(depth).written = written;
    });
    this.layOut();
    return last.at;
  }

  // The steps to send: only what is on screen and counts.
  submission() {
    const steps = this.rows.filter((row) => !row.beyond && !row.unused).map(({ step, cards, chosen, editor }) => ({
      ratings: step.ratings.slice(0, cards.length),
      flags: step.flags.filter((index) => index < cards.length),
      chosen: chosen ?? null,
      written: editor ? step.written : "",
      note: step.note,
    }));
    return steps.slice(0, steps.findLastIndex(touched) + 1);
  }
}
