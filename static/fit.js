// Keeps formulas and tables within the width that they have, so that no part of one is out of sight.

const MATHML = "http://www.w3.org/1998/Math/MathML";
// A formula that would have to be smaller than this scrolls instead.
const SMALLEST = 0.6;
const RELATION = /^[=≠≈≡∼≅<>≤≥⟹⟺⇒⇔→∈]/u, SUM = /^[+−±∓]/u, PRODUCT = /^[×⋅·÷]/u, CLOSING = /^[)\]}|‖!⋯…·]/u;

const width = (element) => element.getBoundingClientRect().width;
const isOperator = ({ node }, signs = /./) => node.localName === "mo" && signs.test(node.textContent);
const between = (signs) => (before, after) => isOperator(after, signs) && (!isOperator(before) || isOperator(before, CLOSING));
// Where a line may end, best first.
const BREAKS = [
  (before, after) => between(RELATION)(before, after) || before.node.localName === "mspace",
  (before, after) => between(SUM)(before, after) || isOperator(before, /^[,;]/),
  between(PRODUCT),
  (before, after) => !isOperator(before, /^[([{\u2061]/u) && !isOperator(after, /^[)\]},.\u2061]/u),
];

// Each formula that was broken into lines, by the element that stands in its place.
const originals = new WeakMap();

// Call it again when something hidden is shown, or the width changes.
export function fit(root) {
  fitFormulas(root);
  fitTables(root);
}

export function refit(root) {
  for (const lines of root.querySelectorAll(".formula-lines")) lines.replaceWith(originals.get(lines));
  for (const table of root.querySelectorAll(".stacked")) table.classList.remove("stacked");
  fit(root);
}

// Browsers do not break MathML into lines. Everything is measured before anything is changed, since a
// measurement that follows a change lays out the whole page again.
function fitFormulas(root) {
  const plans = [...root.querySelectorAll(".text math:not(.formula-lines math)")].flatMap((math) => {
    const place = math.closest("p, li, .text"), room = place.clientWidth - 4;
    if (room <= 0 || math.closest(".table-wide") || !overflows(math, place)) return [];
    return [{ math, room, rows: rowsOf(math, room).map((row) => pieces(row, room)) }];
  });
  for (const { math, room, rows } of plans) {
    const lines = span("formula-lines"), original = math.closest(".formula-wide") ?? math;
    const display = math.getAttribute("display") === "block";
    lines.classList.toggle("display", display);
    for (const row of rows) lines.appendChild(span("")).append(...row.map((piece) => typeset(piece, room, display)));
    originals.set(lines, original);
    original.replaceWith(lines);
  }
}

// Chromium can make a formula's box narrower than its contents, so it is the contents that are measured.
function overflows({ firstElementChild: first, lastElementChild: last }, place) {
  if (!first) return false;
  const { left, right } = place.getBoundingClientRect();
  return first.getBoundingClientRect().left < left - 1 || last.getBoundingClientRect().right > right + 1;
}

// The rows of an `align` are formulas of their own. A matrix, whose columns mean something, stays whole.
function rowsOf(math, room) {
  const aligned = math.children.length === 1 && math.querySelector(":scope > mtable[displaystyle=true]");
  if (!aligned || width(aligned) * 0.85 <= room) return [atoms([...math.children], room)];
  const beginsAnother = (cell) => cell.style.textAlign === "right" && cell.previousElementSibling?.hasChildNodes();
  return [...aligned.children].map((row) => [...row.children].flatMap((cell) => (
    [...(beginsAnother(cell) ? [gap()] : []), ...atoms([...cell.children], room)]
  )));
}

function gap() {
  const node = document.createElementNS(MATHML, "mspace");
  node.setAttribute("width", "1em");
  return { node, width: 20 };
}

// Copies of the parts between which a line can end, each with its width and the space that follows it.
function atoms(nodes, room) {
  return nodes.flatMap((node, index) => {
    const { left, right } = node.getBoundingClientRect();
    const whole = (nodes[index + 1]?.getBoundingClientRect().left ?? right) - left;
    if (whole > room && node.localName === "mrow" && !node.attributes.length) return atoms([...node.children], room);
    if (whole > room / 2 && node.localName === "mtext") {
      return node.textContent.split(/(?<=\s)(?=\S)/).map((word) => (
        { node: Object.assign(node.cloneNode(), { textContent: word }), width: whole * word.length / node.textContent.length }
      ));
    }
    return [{ node: node.cloneNode(true), width: whole }];
  });
}

const total = (run) => run.reduce((sum, atom) => sum + atom.width, 0);
// The space before an operator that begins a piece was measured as part of the piece before it.
const LEAD = 8;

function pieces(run, room, [mayBreak, ...worse] = BREAKS) {
  if (!mayBreak || total(run) + LEAD <= room) return [run];
  const parts = [];
  run.forEach((atom, index) => {
    if (index && !mayBreak(run[index - 1], atom)) return parts.at(-1).push(atom);
    // Alone at the start of a piece, the minus of `a − b` would be spaced as that of `−b`.
    if (index && between(SUM)(run[index - 1], atom)) atom.node.setAttribute("form", "infix");
    parts.push([atom]);
  });
  return parts.flatMap((part) => pieces(part, room, worse));
}

function typeset(piece, room, display) {
  const math = document.createElementNS(MATHML, "math"), box = span("formula-wide");
  math.setAttribute("displaystyle", display);
  math.append(...piece.map(({ node }) => node));
  box.append(math);
  const scale = room / (total(piece) + LEAD);
  if (scale < 1) box.style.fontSize = `${Math.floor(100 * Math.max(scale, SMALLEST))}%`;
  if (scale < SMALLEST) Object.assign(box, { tabIndex: 0, className: "formula-wide scrolls" });
  return box;
}

function span(className) {
  return Object.assign(document.createElement("span"), { className });
}

// A table that is too wide becomes a list of its rows, where each cell is named by its column.
function fitTables(root) {
  const tooWide = [...root.querySelectorAll("table:not(.stacked, .text table)")]
    .filter((table) => table.offsetWidth > table.parentElement.clientWidth + 1);
  for (const table of tooWide) {
    const titles = byColumn(table.tHead?.rows[0]);
    for (const row of table.querySelectorAll(":scope > :not(thead) > tr")) {
      byColumn(row).forEach((cell, column) => {
        // A heading that spans several columns names only the first of them.
        if (titles[column] !== titles[column - 1]) cell.dataset.title = titleOf(titles[column]);
      });
    }
    // Headings that say more than a column's name, such as who made a label and when, are still shown.
    table.tHead?.classList.toggle("unseen-when-stacked", !table.tHead.querySelector("a, small"));
    table.classList.add("stacked");
    fitFormulas(table);
  }
}

const byColumn = (row) => [...row?.cells ?? []].flatMap((cell) => Array(cell.colSpan).fill(cell));

function titleOf(heading) {
  const first = [...heading?.childNodes ?? []].find((node) => node.textContent.trim());
  return !first || first.matches?.(".unseen") ? "" : first.textContent.trim();
}
