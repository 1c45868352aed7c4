"""Typesetting never changes what a text says."""

import json
import re
import unicodedata
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.typesetting import typeset, typeset_opening
from tests.needs import ROOT

SOURCE = '<code class="formula-source">'
CASES = (ROOT / "tests/inputs/typesetting.jsonl").read_text(encoding="utf-8").splitlines()


def shown(html):
    """What a reader sees, with ¶ wherever a row or a line ends."""
    html = re.sub(r'<li value="(\d+)">', r"\1. ", re.sub(r"</?mtr>|<br>", "¶", html))
    text = unicodedata.normalize("NFKD", unescape(re.sub(r"<[^>]*>", "", html)))
    return re.sub("¶+", "¶", text.replace("−", "-").replace("∗", "*")).strip("¶")


def symbols(text):
    return re.sub("¶+", "¶", "".join(re.findall(r"[A-Za-z\d+*/=<>¶-]", text))).strip("¶")


def is_typeset(text, html):
    return "<math" in html and SOURCE not in html and "$" not in html


def keeps_words(text, html):
    cells = re.split(r"&|\\\\|\\hline", re.search(r"\}\{.*?\}(.*)\\end", text)[1])
    return is_typeset(text, html) and all(cell.strip() in shown(html) for cell in cells)


HOLDS = {
    "line-break-lost-so-digits-join": lambda text, html: re.search(r"\d¶\d", shown(html)),
    "quote-marks-become-greater-than": lambda text, html: is_typeset(text, html) and ">" not in shown(html),
    "minus-becomes-a-bullet": lambda text, html: "<li" not in html and "\n- " in shown(html),
    "row-spacing-shown-as-maths": lambda text, html: is_typeset(text, html) and "[" not in html,
    "bold-in-cjk-text": lambda text, html: "<strong>" in html and "*" not in html,
    "valid-latex-shown-as-source": is_typeset,
    "unicode-sign-shown-as-source": lambda text, html: is_typeset(text, html) and text[2] in html,
    "product-of-three-letters-taken-for-a-price": is_typeset,
    "tabular-words-lose-their-spaces": keeps_words,
}


@pytest.mark.parametrize("case", [json.loads(line) for line in CASES], ids=lambda case: case["kind"])
def test_reported_inputs(case):
    assert HOLDS[case["kind"]](case["text"], typeset(case["text"]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$1 1/2$", "1 1/2"),
        ("$$\nx=1\ny=2\n$$", "x=1¶y=2"),
        ("$$\nx=1\n+2\n$$", "x=1+2"),
        (r"$\text{1 \\ 2}$", "1 ¶ 2"),
        (r"\begin{equation}1\newline 2\end{equation}", "1¶2"),
        (r"\[\begin{matrix}a\\ [2 cm]\end{matrix}\]", "a¶[2cm]"),
        (r"\[\begin{aligned}[t]a\end{aligned}\]", "a"),
        (r"\(\frac{$100}{5} = $20\)", "$1005=$20"),
        ("$$\na\n> b\n$$", "a>b"),
        ("> > $$\n> > a\n> > > b\n> > $$", "a>b"),
        ("$ 1 + abc $ for $5 + tax, or $6", "1+abc for $5 + tax, or $6"),
        (r"$\(20\) = $\(30\)", "$20 = $30"),
        ("长*宽*高，长**2+宽**2", "长*宽*高,长**2+宽**2"),
        ("- 3x + 2y = 8", "- 3x + 2y = 8"),
        ("$7a$\n- $2a$", "7a¶\n- 2a"),
        ("12 red pens\n- 5 red pens\n___", "12 red pens¶\n- 5 red pens\n"),
    ],
)
def test_what_is_shown(text, expected):
    assert shown(typeset(text)) == expected


@pytest.mark.parametrize(
    "text", ["So:\n- x = 2\n- y = 3", "- $x = 2$", "We have 2 cases\n- Both are odd numbers"]
)
def test_a_list_stays_a_list(text):
    assert typeset(text).count("<li>") == text.count("- ")


@pytest.mark.parametrize("name", ["align", "align*", "equation", "gather*", "multline"])
def test_equations_get_no_padding_columns_which_would_squeeze_them_together_in_chromium(name):
    html = typeset(rf"\begin{{{name}}}1 \nonumber \\ 2\end{{{name}}}")
    assert (shown(html), html.count("<mtd")) == ("1¶2", 2)


def test_a_rule_at_the_foot_of_a_table_spans_every_column():
    assert typeset(r"\begin{tabular}{|c|c|}1 & 2 \\ \hline\end{tabular}").count("border-top") == 2


def test_a_root_reaches_as_far_as_its_braces():
    assert re.search("<msqrt>.*x.*1.*</msqrt>", typeset("$√{x+1}$"))


def test_an_opening_has_no_quotation_mark_in_its_formula():
    assert shown(typeset_opening("> $$\n> a=1\n> $$", 30)) == "> a=1"


def wrapped(inner):
    def wrap(layout, reading):
        return st.tuples(inner, inner).map(
            lambda pair: (
                layout.replace("@", pair[0][0], 1).replace("@", pair[1][0]),
                reading.format(pair[0][1], pair[1][1]),
            )
        )

    breaks = [r"\\", r"\cr", r"\newline", r"\\[-2pt]", r"\\*[1ex]"]
    return st.one_of(
        *(wrap(f"{{@ {line_break} @}}", "¶{}¶{}¶") for line_break in breaks),
        *(wrap(layout, "{}{}") for layout in ["@ @", r"\frac{@}{@}", "{@}^{@}", r"\boxed{@}\sqrt{@}"]),
        wrap(r"\left(@ \\ @\right)", "¶{}¶{}¶"),
        wrap(r"\begin{split}@ &= 1 \\ @\end{split}", "¶{}=1¶{}¶"),
        wrap(r"\begin{array}{*{2}{c}}\multicolumn{2}{c}{@} \\ 1 & @\end{array}", "¶{}¶1{}¶"),
    )


ATOMS = [(atom, atom) for atom in "1 23 x B + - = < > /".split()]  # noqa: SIM905
ATOMS += [(r"\text{if \(x^{2}\)}", "ifx2"), (r"\pmb{v}", "v"), ("√9", "9"), ("5%", "5")]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.recursive(st.sampled_from(ATOMS), wrapped, max_leaves=8),
    st.sampled_from(["$$@$$", "\\[\n@\n\\]", "> $$\n> @\n> $$"]),
)
def test_a_valid_formula_shows_its_symbols_and_lines_in_order_and_no_others(formula, delimiters):
    latex, reading = formula
    assert symbols(shown(typeset(delimiters.replace("@", latex)))) == symbols(reading)


SOUP = r"""1 23 x ab + - = < / { } ^ & % \\ \cr \frac \sqrt \text{ \boxed{ \left( \right) \mathrm \not \over
    \mathchoice \smash \limits \substack{ \tag{ \hfill \operatorname{ \quad √ ∠ \( \) $""".split()  # noqa: SIM905
PROSE = [
    "\n",
    "\n\n",
    " ",
    "- ",
    "+ ",
    "1. ",
    "7a",
    "4 kg",
    "x = 2",
    "# ",
    "|",
    "$",
    "好",
    "`",
    "Some words: ",
]
FORMULA = st.lists(st.sampled_from(SOUP), max_size=7).map(lambda parts: rf"\[{' '.join(parts)}\]")


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.lists(st.one_of(FORMULA, st.sampled_from(PROSE)), max_size=6).map("".join))
def test_every_digit_letter_and_operator_is_on_the_page_in_order(text):
    html = typeset(text)
    page = iter(symbols(shown(html.replace("<li>", "-"))))
    assert all(symbol in page for symbol in symbols(re.sub(r"\\[a-z]+|\\\\", "", text)))
