// The outline of a long solution: every step with its rating so far.

const WORDS = { 1: "positive", 0: "neutral", "-1": "negative", "": "not rated" };

export class Outline {
  // `element` is null for a short solution, which has no outline.
  constructor(element) {
    this.element = element;
    this.list = element?.querySelector("ol");
    this.entries = [...this.list?.querySelectorAll("button") ?? []];
    this.box = element?.querySelector("input");
  }

  mark(depth, { rating, flagged, current, beyond }) {
    const entry = this.entries[depth];
    if (!entry) return;
    entry.dataset.rating = rating ?? "";
    entry.ariaCurrent = current ? "step" : null;
    entry.classList.toggle("flagged", flagged);
    entry.classList.toggle("beyond", beyond);
    entry.ariaLabel = `${depth + 1} ${entry.title}, ${WORDS[rating ?? ""]}${flagged ? ", flagged" : ""}`;
  }

  // Scrolls the outline alone: `scrollIntoView` would move the page too.
  follow(depth) {
    const entry = this.entries[depth]?.parentElement;
    if (!entry?.offsetParent) return;
    const { scrollTop, clientHeight } = this.list, top = entry.offsetTop - scrollTop;
    if (top < 0 || top + 2 * entry.offsetHeight > clientHeight) this.list.scrollTop = entry.offsetTop - clientHeight / 3;
  }

  // On a narrow screen it is out of sight until it is opened.
  get open() {
    return Boolean(this.element?.classList.contains("open"));
  }

  set open(open) {
    this.element?.classList.toggle("open", open);
    if (this.box) this.box.value = "";
  }

  // The step whose number was typed, from 0. Null if nothing was typed.
  get wanted() {
    const number = Number.parseInt(this.box.value, 10);
    return Number.isNaN(number) ? null : Math.min(Math.max(number, 1), this.entries.length) - 1;
  }
}
