import json
import re
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from html.parser import HTMLParser

import pytest
from django.utils.safestring import SafeString
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.typesetting import typeset, typeset_document, typeset_opening
from tests.needs import shared_data

SOURCE = '<code class="formula-source">'


def words(html):
    return unescape(re.sub(r"<[^>]*>", "", html)).split()


def test_prices_stay_text_beside_a_formula():
    html = typeset(r"Pens cost $3 and pads $4, so \(3+4=7\).")
    assert isinstance(html, SafeString)
    assert html.startswith("<p>Pens cost $3 and pads $4, so <math><mn>3</mn>")


@pytest.mark.parametrize(
    "formula",
    [
        "$a<b$",
        "$ x $",
        r"$\cos x$",
        r"\boxed{$8.50}",
        r"$$\begin{tabular}{c@{}c}1&2\\\cline{1-2}3&4\end{tabular}$$",
        r"\begin{eqnarray*}a&=&b\end{eqnarray*}",
        r"\[x \tag{4}\]",
        r"\[\text{the \(m\)th row}\]",
        r"$\sum_{\substack{a\\b}} \mbox{c} \dotsb \cancelto{2}{8}$",
        r"$1\phantom{0}$",
        r"$\operatorname{lcm}(a, b) \textbf{ odd}$",
    ],
)
def test_formulas_are_typeset(formula):
    assert "<math" in typeset(formula)


@pytest.mark.parametrize(
    "formula",
    [
        r"$\frac{1}{$",
        r"$\nosuchcommand<b>$",
        r"$\phantom{hidden}$",
        r"$\hspace{-5em}x$",
        r"$\hspace{900em}x$",
        "$x" + r"\!" * 30 + "y$",
        r"$\raisebox{90em}{x}$",
        r"$\newcommand{\a}[1]{}\a{hidden}$",
        r"$\eqref{a}$",
        r"$\text{\tiny small}$",
        r"$x^\operatorname{<i>}$",
        r"$\frac\operatorname{\lt b\gt}2$",
        pytest.param("$" + "{" * 2000 + "x" + "}" * 2000 + "$", id="deep"),
        pytest.param("$" + r"\sqrt" * 100_000 + " x$", id="long"),
    ],
)
def test_a_formula_that_fails_or_hides_text_shows_as_source(formula):
    html = typeset(formula)
    assert html.startswith(f"<p>{SOURCE}")
    assert words(html) == formula.split()


def test_a_formula_loses_nothing_to_comments_or_colour():
    assert words(typeset("$x = 50% + 7$")) == ["x=50%+7"]
    assert "color" not in typeset(r"$\color{white} x \textcolor{white}{y}$")


def test_the_lines_of_a_formula_stay_apart():
    assert typeset(r"\[a=1 \\ 2b=4\]").count("<mtr>") == 2


def test_equations_get_no_numbers_of_their_own():
    assert words(typeset(r"\begin{equation}x\end{equation}")) == ["x"]


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4",
        "(1+2)*(3+4)*(5+6)",
        "a*b*c and x**2 + y**2",
        "5 * 3 and 4 * 2",
        "5 *3 and 4* 2",
        "a *b + c* d",
        "a_1 + _x_ + b_2 = __",
        "#### 18",
        "# of pens = 4",
        "  12\n+ 13\n- 5\n* 2",
        "> 5",
        "x\n===",
        "    indented",
        "[a](http://example.com) ![b](http://example.com/b.png) <http://example.com>",
        "<b>x</b> &lt; <!-- y -->",
        "$<<13*2=26>>26",
        r"\{1, 2\} \\ 3",
    ],
)
def test_plain_text_keeps_every_character(text):
    html = typeset(text)
    assert words(html) == text.split()
    assert set(re.findall(r"<(\w+)", html)) <= {"p", "br", "span"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\nb", "a<br>\nb"),
        ("**2*3 = 6** and *so on*", "<strong>2*3 = 6</strong> and <em>so on</em>"),
        ("**Find $x$:** go", "<strong>Find <math><mi>x</mi></math>:</strong>"),
        ("## Step 1: Add", '<p class="heading">Step 1: Add</p>'),
        ("3. Add\n7. Halve", '<li value="3">Add</li>\n<li value="7">Halve</li>'),
        ("- 5 pens\n- 2 pads", "<li>5 pens</li>"),
        (r"It costs \$5", "It costs $5"),
        ("<<3*4=12>>", '<span class="calculator">&lt;&lt;3*4=12&gt;&gt;</span>'),
        ("`a<b`", "<code>a&lt;b</code>"),
        ("So\n```py\nif a:\n  b\n```\nnext", "</p>\n<pre><code>if a:\n  b</code></pre>"),
        ("See [asy]dot(A);[/asy] here", "Asymptote source</figcaption><pre><code>dot(A);</code>"),
        ("|a|b|\n|-|-|\n|$|x|$|2|", "<td>2</td>"),
        ("So\n$$x$$\nthen", '<p>So\n<math display="block"><mi>x</mi></math>\nthen</p>'),
    ],
)
def test_markdown(text, expected):
    assert expected in typeset(text)


@pytest.mark.parametrize("text", ["|a|\n|-|\n|1|kept|", "- " * 40 + "kept"])
def test_what_markdown_would_drop_is_kept(text):
    assert "kept" in typeset(text)


def test_what_may_scroll_can_be_reached_by_keyboard():
    assert '<span class="formula-wide" tabindex="0">' in typeset("$" + "x+" * 30 + "1$")
    assert '<div class="table-wide" tabindex="0">' in typeset("|a|\n|-|\n|1|")
    assert "tabindex" not in typeset("$x+1$")


def test_a_document_has_headings_and_web_links_only():
    html = typeset_document(
        '# A\n### B\n[c](https://example.com "$x$") [d](javascript:e) ![f](https://g.h/i)'
    )
    assert html.startswith("<h2>A</h2>\n<h3>B</h3>")
    assert re.findall(r'href="(\w+):', html) == ["https", "https"]
    assert "<img" not in html
    assert not re.search(r'title="[^"]*<', html)


def test_threads_get_the_same_result():
    texts = [rf"**{n}** and $\frac{{{n}}}{{2}}$" for n in range(200)]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(typeset, texts)) == [typeset(text) for text in texts]


class AllowList(HTMLParser):
    TAGS = re.compile(
        "p|br|hr|em|strong|code|pre|span|div|ul|ol|li|figure|figcaption|table|thead|tbody|tr|th|td"
        "|math|m(i|n|o|text|row|space|frac|sqrt|root|sub|sup|subsup|under|over|underover|table|tr|td)"
        "|m(enclose|padded|phantom|style|multiscripts|prescripts)"
    )
    ATTRIBUTES = re.compile(
        "class=(heading|calculator|asymptote|formula-(source|wide)|table-wide|overline|prime|menclose-\\w+)"
        r"|tabindex=0|(start|value)=\d+|display=block|notation=[a-z ]+|mathvariant=normal|form=\w+"
        r"|(stretchy|accent|accentunder|displaystyle|movablelimits|symmetric|largeop)=(true|false)"
        r"|(scriptlevel|[lr]space|width|height|(min|max)size|linethickness)=\d(\.\d+)?(em)?"
        r"|style=( ?(text-align|justify-items|(padding|border)-\w+):[\w. ]+;?|"
        r"margin-left:-0\.[0-3]\d*em;|width: (50|100)%;?)*"
    )

    def __init__(self):
        super().__init__()
        self.open = []

    def handle_starttag(self, tag, attributes):
        assert self.TAGS.fullmatch(tag)
        for name, value in attributes:
            assert self.ATTRIBUTES.fullmatch(f"{name}={value}")
        if tag not in ("br", "hr"):
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_comment(self, data):
        pytest.fail("a comment reached the page")


LATEX = r"""x 1 { } ^ _ & \\ % " < > \text{ \operatorname{ \mathrm{ \color{white} \href{//a}{b}
    \label{a} \ref{a} \style{a}{b} \class{a}{b} \begin{align}x\end{align}
    \tag{ \phantom{ \hspace{-9em} \! \boxed{ \cancel{ \frac \left( \right) \begin{cases} \end{cases} <b> &lt;
    \overline{x}' \text{<b>x</b>} \operatorname{<i>}""".split()  # noqa: SIM905
MARKUP = r"""$ $$ \( \) \[ \] ` ``` [asy] [/asy] << = >> * ** # - 1. | |-| [a](//b) ![a](//b) <script>
    <!-- \ x &#xe000; <img/src=a>""".split()  # noqa: SIM905
FORMULA = st.lists(st.sampled_from(LATEX), max_size=6).map(lambda parts: rf"\({' '.join(parts)}\)")
PIECE = st.one_of(
    FORMULA, st.sampled_from([*MARKUP, " ", "\n", "\n\n", "\ue0000\ue001"]), st.text(max_size=2)
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(PIECE, max_size=15).map("".join))
def test_no_text_can_add_markup(text):
    parser = AllowList()
    parser.feed(typeset(text))
    parser.close()
    assert parser.open == []


@pytest.mark.slow
@pytest.mark.slow
def test_nearly_every_published_formula_is_typeset():
    lines = shared_data("math/math500.jsonl").read_text(encoding="utf-8").splitlines()
    texts = [row[key] for row in map(json.loads, lines) for key in ("problem", "solution")]
    for name in ("gsm8k", "math", "olympiadbench"):
        for row in json.loads(shared_data(f"processbench/{name}.json").read_bytes()):
            texts += [row["problem"], *row["steps"]]
    html = "".join(map(typeset, texts))
    done, failed = html.count("<math"), html.count(SOURCE)
    assert done > 70_000
    assert done / (done + failed) >= 0.995


def test_an_opening_ends_outside_any_formula_and_adds_no_markup():
    html = typeset_opening("<b> is $a<b$, or $c + d$ and so on", 19)
    assert (html.startswith("&lt;b&gt; is <math"), html.count("<math"), html.endswith("</math>…")) == (
        True,
        2,
        True,
    )
    assert words(typeset_opening("[asy]draw();[/asy] Look.", 20)) == ["…", "Look."]
    matrix = r"Let \[\begin{pmatrix} 1 \\ 2 \end{pmatrix}\]be $\sin A = 2\cos A$."
    assert words(re.sub("<math.*</math>", "M", typeset_opening(matrix, 30))) == ["Let", "…", "be", "M."]
