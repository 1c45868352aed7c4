"""The subset of Markdown that solutions are rendered in: what cannot be mistaken for arithmetic."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.rules_inline import escape as backslash_escape
from markdown_it.token import Token

# Private-use characters around a fragment's number hold its place in the Markdown.
OPEN, CLOSE = "\ue000", "\ue001"
_MARK = re.compile(rf"{OPEN}(\d+){CLOSE}")
_ESCAPES = (r"\$", r"\%", r"\*", r"\_", r"\#", r"\&")
_ITALIC_WORDS = re.compile(r"\*[^\W\d_]{2}[^*=+/^\n]*+\*")
_CJK = re.compile("[\u3000-\u30ff\u3400-\u9fff\uac00-\ud7af\uff00-\uffef]")
_PHRASE_END = re.compile("[:：。，！？]")


class Fragment(NamedTuple):
    """HTML that replaces a placeholder. A block ends its paragraph, and a display formula only its line."""

    html: str
    is_block: bool = False
    has_own_line: bool = False


def make_parser(document: bool) -> MarkdownIt:
    parser = MarkdownIt("zero", {"breaks": True, "document": document})
    parser.enable(["heading", "list", "table", "hr", "newline", "escape", "emphasis"])
    parser.inline.ruler.at("escape", _escape)
    parser.inline.ruler.at("emphasis", _emphasis)
    parser.block.ruler.before("table", "fragment", _block_fragment, {"alt": ["paragraph", "blockquote"]})
    parser.add_render_rule("text", _render_text)
    parser.add_render_rule("softbreak", _render_line_break)
    parser.add_render_rule("hardbreak", _render_line_break)
    if document:
        parser.enable(["link", "autolink", "blockquote"])
        parser.validateLink = lambda url: bool(re.match(r"(?i)https?://", url))  # type: ignore[method-assign]
    # The parser compiles its rules on first use, which is not safe in two threads at once.
    parser.parse("a")
    return parser


def render(parser: MarkdownIt, source: str, fragments: Sequence[Fragment]) -> str:
    env = {"fragments": fragments}
    tokens = parser.parse(source, env)
    # Markdown drops a table row's surplus cells, and lists that nest too deeply.
    if _count_letters("".join(token.content + token.info for token in tokens)) < _count_letters(source):
        return f"<div>{_fill(escape(source), fragments).replace(chr(10), '<br>')}</div>"
    for token in tokens:
        _adapt(token, fragments, parser.options["document"])
    return parser.renderer.render(tokens, parser.options, env).strip()


def _adapt(token: Token, fragments: Sequence[Fragment], document: bool) -> None:
    match token.type:
        case "heading_open" | "heading_close" if document:
            token.tag = "h2" if token.tag == "h1" else token.tag
        case "heading_open" | "heading_close":
            token.tag, token.attrs = "p", {"class": "heading"} if token.nesting == 1 else {}
        case "list_item_open" if token.info:
            token.attrSet("value", int(token.info))  # Otherwise a browser would renumber the items.
        case "table_open":
            token.type, token.content = "html_block", '<div class="table-wide" tabindex="0"><table>'
        case "table_close":
            token.type, token.content = "html_block", "</table></div>"
        case "fragment":
            token.type, token.content = "html_block", _fill(token.content, fragments)


def _escape(state: StateInline, silent: bool) -> bool:
    """Markdown's escape rule, for `_ESCAPES` alone. `\\{` and `\\\\` are LaTeX without its delimiters."""
    return state.src.startswith(_ESCAPES, state.pos) and backslash_escape(state, silent)


def _emphasis(state: StateInline, silent: bool) -> bool:
    """Markdown's emphasis rule, for asterisks around whole words alone: `2*3*4` and `a_1` are arithmetic."""
    start = state.pos
    if state.src[start] != "*" or not emphasis.tokenize(state, silent):
        return False
    length = state.pos - start
    before, after = state.src[start - 1 : start], state.src[state.pos : state.pos + 1]
    opens = (not before.strip() or before in '("“') and (length > 1 or _ITALIC_WORDS.match(state.src, start))
    closes = not after.isalnum() and after not in ("(", OPEN)
    # Chinese, Japanese and Korean put no space beside bold, and nobody raises a colon to a power.
    unspaced = length > 1 and bool(_CJK.search(before + after))
    ends_phrase = length > 1 and bool(_PHRASE_END.fullmatch(before))
    for delimiter in state.delimiters[-length:]:
        delimiter.open = (delimiter.open and bool(opens)) or (unspaced and bool(after.strip()))
        delimiter.close = (
            (delimiter.close and closes)
            or ends_phrase
            or (unspaced and bool(before.strip()) and (closes or bool(_CJK.match(after))))
        )
    return True


def _block_fragment(state: StateBlock, line: int, end_line: int, silent: bool) -> bool:
    mark = _MARK.fullmatch(state.src, state.bMarks[line] + state.tShift[line], state.eMarks[line])
    if not mark or not state.env["fragments"][int(mark[1])].is_block:
        return False
    if not silent:
        state.push("fragment", "", 0).content = mark[0]
        state.line = line + 1
    return True


def _render_text(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    # Only text is filled in, so a fragment never lands inside an attribute.
    return _fill(escape(tokens[index].content, quote=False), env["fragments"])


def _render_line_break(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    before = tokens[index - 1].content if index else ""
    after = tokens[index + 1].content if index + 1 < len(tokens) else ""
    marks = _MARK.fullmatch(before, max(before.rfind(OPEN), 0)), _MARK.match(after)
    return "\n" if any(mark and env["fragments"][int(mark[1])].has_own_line for mark in marks) else "<br>\n"


def _fill(html: str, fragments: Sequence[Fragment]) -> str:
    return _MARK.sub(lambda mark: fragments[int(mark[1])].html, html)


def _count_letters(text: str) -> int:
    return sum(map(str.isalnum, text))
