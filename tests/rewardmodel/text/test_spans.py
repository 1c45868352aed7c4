import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rewardmodel.text.spans import FORMULAS, Kind, find_spans, mask_spans
from tests.needs import shared_data


def formulas(text):
    return [span.content for span in find_spans(text) if span.kind in FORMULAS]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"So $x$, $$y$$, \(z\) and \[w\].", ["x", "y", "z", "w"]),
        ("$a$$b$", ["a", "b"]),
        ("There are $5$ or $6,$ not $2x$.", ["5", "6,", "2x"]),
        ("Let $ x $ be $ 2 + 3 $ or $y + 1 $.", [" x ", " 2 + 3 ", "y + 1 "]),
        (r"It costs $\$5$.", [r"\$5"]),
        (r"It costs $\$$15, or 50$\%$ more.", [r"\$", r"\%"]),
        (r"Turn 90$^\circ$.", [r"^\circ"]),
        (r"It costs $\boxed{$14}$.", [r"\boxed{$14}"]),
        (r"Pens cost $3 and pads $4, so $n=7$.", ["n=7"]),
        (r"So \boxed{\frac{1}{2}}.", [r"\boxed{\frac{1}{2}}"]),
        (r"\begin{a}\begin{a}1\end{a}\end{a} b", [r"\begin{a}\begin{a}1\end{a}\end{a}"]),
        (r"\[a \\[2pt] b\]", [r"a \\[2pt] b"]),
        ("$$a\n\n= b$$", ["a\n\n= b"]),
        (r"Open \( only, then \(x\).", ["x"]),
        ("A stray $$ sign\n\nand more words, then $$x$$.", ["x"]),
    ],
)
def test_formulas_are_found(text, expected):
    assert formulas(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "$5 and $3",
        "$5+$3=$8",
        "$<<13*2=26>>26 and $<<1+1=2>>2",
        "$5+$3=$<<5+3=8>>8",
        "$.50*$.25",
        "$5+$x",
        "5$+3$=8$",
        "He has 20$ and she has 30$.",
        "$ 5 + $ 3 = $ 8",
        "One costs $x and the other costs $y.",
        r"$5 \times 3 = $15",
        r"\$x\$",
        "$a\n\nb$",
        r"\boxed{1",
    ],
)
def test_prices_and_unclosed_openers_are_text(text):
    assert formulas(text) == []


@pytest.mark.parametrize(
    ("text", "kind", "content"),
    [
        ("a\n```python\nx = '$a$'\n\ny\n```\nb", Kind.CODE_BLOCK, "x = '$a$'\n\ny\n"),
        ("````\n```\n````", Kind.CODE_BLOCK, "```\n"),
        ("```\nnever closed $x$", Kind.CODE_BLOCK, "never closed $x$"),
        ("```x = 1\ny\n```", Kind.CODE_BLOCK, "x = 1\ny\n"),
        ("Run `$x$`.", Kind.INLINE_CODE, "$x$"),
        ('[asy]label("$A$");[/asy]', Kind.ASYMPTOTE, 'label("$A$");'),
        ("So $<<3*4=12>>12", Kind.CALCULATOR, "3*4=12"),
    ],
)
def test_code_and_calculator_notes_hide_what_they_hold(text, kind, content):
    assert [(span.kind, span.content) for span in find_spans(text)] == [(kind, content)]


PIECES = ["$", "$$", r"\(", r"\)", r"\[", r"\]", "\\", "`", "```", "\n", " ", "x", "1", "{", "}", r"\boxed{"]
PIECES += [r"\begin{a}", r"\end{a}", "[asy]", "[/asy]", "<<", "=", ">>"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_spans_are_in_order_and_apart(text):
    position = 0
    for span in find_spans(text):
        assert position <= span.start < span.end <= len(text)
        assert span.content in text[span.start : span.end]
        position = span.end
    assert len(mask_spans(text)) == len(text)


def test_no_price_in_gsm8k_is_a_formula():
    lines = shared_data("samples/gsm8k_4_each.jsonl").read_text(encoding="utf-8").splitlines()
    texts = [row["problem"] + "\n" + row["completion"] for row in map(json.loads, lines)]
    assert sum(text.count("$") > 1 for text in texts) > 500
    assert [found for text in texts if (found := formulas(text))] == []
