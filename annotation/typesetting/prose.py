"""Markdown to HTML, with formulas and code rendered separately so that Markdown never parses them."""

import re
import textwrap
from html import escape

from django.utils.safestring import SafeString
from markdown_it import MarkdownIt

from annotation.typesetting.dialect import CLOSE, OPEN, Fragment, make_parser, render
from annotation.typesetting.formulas import count_symbols, to_mathml
from annotation.typesetting.signs import literal_signs
from rewardmodel.text.answers import HASH_ANSWER
from rewardmodel.text.spans import FORMULAS, Kind, Span, find_spans

_STEP_PARSER = make_parser(document=False)
_DOCUMENT_PARSER = make_parser(document=True)

_QUOTE_MARKS = re.compile(r"[ \t]*+(?:> ?)++")
# A formula with more symbols than this may be wider than a phone.
_MAX_NARROW_SYMBOLS = 18


def typeset(text: str) -> SafeString:
    """Render a step, a problem or an answer as HTML, which can hold no link, image or heading."""
    return _typeset(text, _STEP_PARSER)


def typeset_document(text: str) -> SafeString:
    """Render an admin's own text as HTML, which may have headings and http(s) links."""
    return _typeset(text, _DOCUMENT_PARSER)


def typeset_opening(text: str, length: int) -> SafeString:
    """Render about `length` characters on one line. Code blocks and long formulas become an ellipsis."""
    html, position, limit = "", 0, 10 * length
    for span in find_spans(text[: 2 * limit]):
        if span.start >= length:
            break
        shown = "" if span.kind in (Kind.CODE_BLOCK, Kind.ASYMPTOTE) else escape(span.content[:length])
        if span.kind in FORMULAS:
            mathml = to_mathml(_unquoted(text, span).content, False) or ""
            shown = (
                mathml if count_symbols(mathml) <= 2 * _MAX_NARROW_SYMBOLS and "<mtable" not in mathml else ""
            )
        if not shown:
            length = min(length + span.end - span.start, limit)
        space = " " if text[span.end : span.end + 1].isalpha() else ""
        html += escape(text[position : span.start]) + (shown or " … ") + space
        position = span.end
    ellipsis = "…" if len(text) > max(position, length) else ""
    return SafeString(html + escape(text[position:length]) + ellipsis)


def _typeset(text: str, parser: MarkdownIt) -> SafeString:
    fragments: list[Fragment] = []

    def placeholder_for(fragment: Fragment) -> str:
        fragments.append(fragment)
        return f"{OPEN}{len(fragments) - 1}{CLOSE}"

    # A NUL or half a surrogate pair cannot be sent, and our placeholders must not be forged.
    text = re.sub(f"[\0\ud800-\udfff{OPEN}{CLOSE}]", "\ufffd", re.sub(r"\r\n?", "\n", text))
    parts: list[str] = []
    position = 0
    for span in find_spans(text):
        unquoted = _unquoted(text, span)
        fragment = _fragment(unquoted, text[span.start : span.end])
        before, mark = text[position : span.start], placeholder_for(fragment)
        if unquoted != span and parser is _STEP_PARSER:
            # A step has no block quotes, and right before a formula the mark would read as "greater than".
            lines, newline, opening = before.rpartition("\n")
            before = lines + newline if _QUOTE_MARKS.fullmatch(opening) else before
        if fragment.is_block:
            mark += "\n"
            if not before.rstrip(" \t").endswith("\n"):
                mark = "\n" + mark
        parts += before, mark
        position = span.end
    source = "".join(parts) + text[position:]
    characters = list(source)
    for index in literal_signs(source):
        characters[index] = placeholder_for(Fragment(source[index]))
    source = "".join(characters)
    source = HASH_ANSWER.sub(lambda marker: placeholder_for(Fragment(marker[0])), source)
    return SafeString(render(parser, source, fragments))


def _unquoted(text: str, span: Span) -> Span:
    """A formula that begins on a quoted line, without the quotation marks of its later lines."""
    if span.kind not in FORMULAS or "\n" not in span.content:
        return span
    marks = _QUOTE_MARKS.match(text, text.rfind("\n", 0, span.start) + 1)
    if not marks:
        return span
    quotation = rf"\n(?:[ \t]*+>){{1,{marks[0].count('>')}}}"
    return span._replace(content=re.sub(quotation, "\n", span.content))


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
    if count_symbols(mathml) > _MAX_NARROW_SYMBOLS:
        mathml = f'<span class="formula-wide" tabindex="0">{mathml}</span>'
    return Fragment(mathml, has_own_line=display)
