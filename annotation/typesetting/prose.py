"""Markdown to HTML, with the spans typeset apart so that Markdown never sees inside one."""

import re
import textwrap
from html import escape

from django.utils.safestring import SafeString
from markdown_it import MarkdownIt

from annotation.typesetting.dialect import CLOSE, OPEN, Fragment, make_parser, render
from annotation.typesetting.formulas import count_symbols, to_mathml
from rewardmodel.text.answers import HASH_ANSWER
from rewardmodel.text.spans import FORMULAS, Kind, Span, find_spans

_STEP_PARSER = make_parser(document=False)
_DOCUMENT_PARSER = make_parser(document=True)

# Signs that Markdown would swallow: in a column of arithmetic, or in "# of apples".
_LITERAL_SIGN = re.compile(r"^([ \t]*+)(\+(?= )|[-*](?= ++[\d(.](?:[^\w\n]|\d)*+$)|#(?= of ))", re.MULTILINE)
# A formula with more symbols than this may be wider than a phone.
_NARROW = 18


def typeset(text: str) -> SafeString:
    """A step, a problem or an answer. It can add no link, image or heading to the page."""
    return _typeset(text, _STEP_PARSER)


def typeset_document(text: str) -> SafeString:
    """An admin's own text, which may also have headings and http(s) links."""
    return _typeset(text, _DOCUMENT_PARSER)


def typeset_opening(text: str, length: int) -> SafeString:
    """The first words on one line, for a list. A formula is whole or left out, as is a block."""
    html, position, limit = "", 0, 10 * length
    for span in find_spans(text[: 2 * limit]):
        if span.start >= length:
            break
        shown = "" if span.kind in (Kind.CODE_BLOCK, Kind.ASYMPTOTE) else escape(span.content[:length])
        if span.kind in FORMULAS:
            mathml = to_mathml(span.content, False) or ""
            shown = mathml * (count_symbols(mathml) <= 2 * _NARROW and "<mtable" not in mathml)
        if not shown:
            length = min(length + span.end - span.start, limit)
        html += (
            escape(text[position : span.start])
            + (shown or " … ")
            + " " * text[span.end : span.end + 1].isalpha()
        )
        position = span.end
    return SafeString(html + escape(text[position:length]) + "…" * (len(text) > max(position, length)))


def _typeset(text: str, parser: MarkdownIt) -> SafeString:
    fragments: list[Fragment] = []

    def hold(fragment: Fragment) -> str:
        fragments.append(fragment)
        return f"{OPEN}{len(fragments) - 1}{CLOSE}"

    # A NUL or half a surrogate pair cannot be sent, and our own marks must not be forged.
    text = re.sub(f"[\0\ud800-\udfff{OPEN}{CLOSE}]", "\ufffd", re.sub(r"\r\n?", "\n", text))
    parts: list[str] = []
    position = 0
    for span in find_spans(text):
        fragment = _fragment(span, text[span.start : span.end])
        before, mark = text[position : span.start], hold(fragment)
        if fragment.is_block:
            mark += "\n"
            if not before.rstrip(" \t").endswith("\n"):
                mark = "\n" + mark
        parts += before, mark
        position = span.end
    source = "".join(parts) + text[position:]
    source = _LITERAL_SIGN.sub(lambda sign: sign[1] + hold(Fragment(sign[2])), source)
    source = HASH_ANSWER.sub(lambda marker: hold(Fragment(marker[0])), source)
    return SafeString(render(parser, source, fragments))


def _fragment(span: Span, source: str) -> Fragment:
    match span.kind:
        case Kind.CALCULATOR:
            return Fragment(f'<span class="calculator">{escape(source)}</span>')
        case Kind.INLINE_CODE:
            return Fragment(f"<code>{escape(span.content)}</code>")
        case Kind.CODE_BLOCK:
            return Fragment(_code_block(span.content), is_block=True)
        case Kind.ASYMPTOTE:
            caption = "<figcaption>Diagram, as Asymptote source</figcaption>"
            html = f'<figure class="asymptote">{caption}{_code_block(span.content)}</figure>'
            return Fragment(html, is_block=True)
    return _formula(span, source)


def _code_block(code: str) -> str:
    code = textwrap.dedent(code).strip("\n")
    return f"<pre><code>{escape(code)}</code></pre>"


def _formula(span: Span, source: str) -> Fragment:
    display = span.kind is Kind.DISPLAY_FORMULA
    mathml = to_mathml(span.content, display)
    if mathml is None:
        return Fragment(f'<code class="formula-source">{escape(source)}</code>')
    # Browsers do not wrap MathML, so a wide formula scrolls, and the keyboard must reach what scrolls.
    if count_symbols(mathml) > _NARROW:
        mathml = f'<span class="formula-wide" tabindex="0">{mathml}</span>'
    return Fragment(mathml, has_own_line=display)
