"""Brings the many ways to write an answer to one: plain LaTeX, without styles, spacing or delimiters."""

import re
import unicodedata
from fractions import Fraction
from functools import lru_cache

from rewardmodel.text.spans import closing_braces

# Letters that read as a word, and not as a product of variables.
WORD = re.compile(r"(?<![\\A-Za-z])(?:[A-Za-z][aeiou][a-z]|[A-Za-z][a-z]{3}|[A-Z]{4}|odd|[Nn]o\b)")
TRIGONOMETRY = r"\\(?:sin|cos|tan|cot|sec|csc)(?:\^\{\d\})?"
TEXT = re.compile(r"\\text\{((?:[^{}]|\{[^{}]*\})*)\}")
THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)")

_SIGNS = str.maketrans(
    {
        **dict.fromkeys("−–‐‑", "-"),
        **dict.fromkeys("×·⋅∙∗✕", r"\times "),
        **dict.fromkeys("÷∕⁄", "/"),
        **dict.fromkeys("º˚", "°"),
        **dict.fromkeys("≤⩽", r"\le "),
        **dict.fromkeys("≥⩾", r"\ge "),
        **{"±": r"\pm ", "∞": r"\infty ", "∪": r"\cup ", "∈": r"\in ", "≠": r"\ne ", "≈": r"\approx "},
        **{"∅": r"\emptyset ", "¢": " cents", "∶": ":", "、": ",", "。": ".", "\u200b": "", "\ufe0f": ""},
    }
)
_SUPERSCRIPT = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿˣ]+")
_SUBSCRIPT = re.compile("[₀-₉ₙ]+")
_VULGAR_FRACTION = re.compile("[¼-¾⅐-⅞]")
_GREEK = re.compile("[α-ωΔΩ]")
_STYLE = re.compile(
    r"\\(?:(?:text)?color(?:box)? *(?:\[\w+\])?\{[^{}]*\}|math(?:bf|sf|tt|it|normal|bb(?=\{\d))"
    r"|boldsymbol|bm|pmb|underline|emph|boxed|fbox|[Ll]arge|LARGE|[Hh]uge|small|bf|it|sf|tt"
    r"|(?:display|text)style)(?![A-Za-z]) *"
)
_ARGUMENT = r"(?:\(((?:[^()]|\([^()]*\))*)\)|\{([^{}]*)\}|(\d+(?:\.\d+)?|[A-Za-z]|\\pi))"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        # Delimiters and spacing.
        (r"(?<!\\)\\[()\[\]]|\\(?:left|right|[Bb]igg?[lr]?)(?![a-z])|^\*\*|\*\*$", ""),
        (r"(?<=\d)(?:,\\!\s*|\{,\}|\\,)(?=\d{3}(?!\d))|(?<!\\)\\!", ""),
        (r"(?<=\d)\{,\}", "."),
        (r"(?<!\\)\\[,;: ]|\\q?quad|~|\s+", " "),
        (r"\\(?:text(?:bf|it|rm|sf|tt|normal)?|mbox|mathrm) *\{|\{ *\\rm(?![a-z])", r"\\text{"),
        (r"\\(?:math)?rm(?![a-z]) *([A-Za-z/]*)", r"\\text{\1}"),
        (r"\\operatorname\{([a-z]{2,})\}", r"\\\1 "),
        # Upright constants.
        (r"\\(?:text|operatorname)\{ ?([ei]) ?\}|\\(i)math", r" \1\2"),
        (r"\\text\{([^A-Za-z{}]*[ei]?)\}", r"\1"),
        (r",? ?\\text\{,? ?(?:and|or) ?\} ?|(?<![a-z]{2}),? (?:and|or) (?![a-z]{2}|a )", ", "),
        (r" ?(?:或者?|(?<=\d) ?[和与] ?(?=[-\d])|;) ?", ", "),
        # Plain text.
        (r"\*\*", "^"),
        (r"^(?:\\text\{ ?)?(?:Rs\.?|INR) ?\}? ?(?=\d)", "₹"),
        (r"^(?:\\text\{ ?)?USD ?\}? ?(?=\d)", "$"),
        (r"(?<=\d) ?[xX] ?(?=10 ?\^)|(?<=\d) x (?=\d)", r"\\times "),
        (r"(?<![\\A-Za-z])(pi|sin|cos|tan|cot|sec|csc|log|ln|exp)(?:(?<=pi)\b|(?=[(_^]| [\dx]))", r"\\\1"),
        (rf"(?:√|(?<![\\a-z])sqrt) *{_ARGUMENT}", r"\\sqrt{\1\2\3}"),
        (rf"(?:∛|(?<![\\a-z])cbrt) *{_ARGUMENT}", r"\\sqrt[3]{\1\2\3}"),
        (rf"∜ *{_ARGUMENT}", r"\\sqrt[4]{\1\2\3}"),
        (r"(?<![\\A-Za-z])(?:[Ii]nf(?:inity)?|oo)\b", r"\\infty"),
        (r"\+ ?(?=\\infty)", ""),
        (r"\+/-", r"\\pm "),
        (r"<=", r"\\le "),
        (r">=", r"\\ge "),
        (r"(?<=[)\]]) ?U ?(?=[(\[])", r" \\cup "),
        (r"(?<![\d.])(\d+) (\d+)/(\d+)", r"\1\\frac{\2}{\3}"),
        # Arguments get their braces.
        (r"\\[dtc]frac", r"\\frac"),
        (r"\\frac *(\w)", r"\\frac{\1}"),
        (r"\\frac *(\{[^{}]*\}) *(\w)", r"\\frac\1{\2}"),
        (r"\\sqrt *(\w)", r"\\sqrt{\1}"),
        (r"(?:\{\})?\^ *(?:\\circ|\{ *\\circ *\})|\\(?:text)?degree", "°"),
        (r"\^ *(?:\(([^()]*)\)|(-?\d+(?:\.\d+)?|-?[A-Za-z]))", r"^{\1\2}"),
        (r"_(\d+$|\w)", r"_{\1}"),
        # No list has an item 000, so these commas separate thousands.
        (r"(?<![\d,])([1-9]\d{0,2})(?:,(\d{3}))?,(0\d\d)(?!,?\d)", r"\1\2\3"),
        (r"\\varnothing|^\\\{ ?\\\}$", r"\\emptyset"),
        (r"\\%", "%"),
        (r"(?<=\d)(?:\^\{?)?\\text\{ ?(?:st|nd|rd|th)\}\}?$|(?<=\d)(?:st|nd|rd|th)$", ""),
        (r"^((?:[A-Za-z] ?)?)\\approx", r"\1="),
        (r"^ ?=|\\approx[^,]*$", ""),
    ]
]
_DECIMAL = r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?:(?P<decimal>{_DECIMAL})(?:[eE](?P<exponent>[-+]?\d{{1,3}}))?"
    rf"|(?:(?P<whole>\d+)(?: | ?(?=\\)))?(?P<latex>\\frac\{{)?(?P<top>-?(?:{_DECIMAL}))"
    rf"(?(latex)\}}\{{| ?/ ?)(?P<bottom>-?(?:{_DECIMAL}))(?(latex)\}}))",
    re.ASCII,
)


@lru_cache(maxsize=4096)
def normalize(text: str) -> str:
    if not text.isascii():
        text = _without_unicode(text)
    elif text.isdecimal():
        return text
    # A dollar sign is money if it is escaped or has no partner. Otherwise it delimits a formula.
    if len(re.findall(r"(?<!\\)\$", text)) % 2 == 0:
        text = re.sub(r"(?<!\\)\$", "", text)
    text = _without_styles(text.replace(r"\$", "$")).strip()
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return " ".join(text.split()).removesuffix(".").strip()


def without_text_commands(latex: str) -> str:
    return " ".join(TEXT.sub(r" \1 ", latex).split())


@lru_cache(maxsize=4096)
def read_number(latex: str) -> Fraction | None:
    """The exact value of an integer, a decimal (even a repeating one), a fraction or a mixed number."""
    if repeating := re.fullmatch(r"(-?)(\d*)\.(\d*)\\(?:overline|bar)\{(\d+)\}", latex):
        sign, units, fixed, period = repeating.groups()
        tail = Fraction(int(period), 10 ** len(fixed) * (10 ** len(period) - 1))
        return Fraction(f"{sign}0{units}.{fixed}") + (-tail if sign else tail)
    spaced_thousands = re.fullmatch(r"-?\d{1,3}(?: \d{3})+", latex)
    match = _NUMBER.fullmatch(latex.replace(" ", "") if spaced_thousands else latex)
    if not match:
        return None
    if match["decimal"]:
        size = Fraction(f"{match['decimal'].replace(',', '')}e{match['exponent'] or 0}")
    else:
        whole, top, bottom = (
            Fraction((match[part] or "0").replace(",", "")) for part in ("whole", "top", "bottom")
        )
        if not bottom:
            return None
        size = whole + top / bottom
    return -size if match["sign"] == "-" else size


def _without_unicode(text: str) -> str:
    def compatible(match: re.Match[str]) -> str:
        return unicodedata.normalize("NFKC", match[0])

    # These come first, since NFKC would turn 2⁵ into 25 and 1½ into 11/2.
    text = _SUPERSCRIPT.sub(lambda raised: f"^{{{compatible(raised)}}}", text)
    text = _SUBSCRIPT.sub(lambda lowered: f"_{{{compatible(lowered)}}}", text)
    text = _VULGAR_FRACTION.sub(lambda part: r"\frac{{{}}}{{{}}}".format(*compatible(part).split("⁄")), text)
    text = unicodedata.normalize("NFKC", text.translate(_SIGNS)).translate(_SIGNS)
    text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)
    return _GREEK.sub(_greek_command, text)


def _greek_command(letter: re.Match[str]) -> str:
    name = unicodedata.name(letter[0]).split()[-1].lower().replace("lamda", "lambda")
    return f"\\{name.capitalize() if letter[0].isupper() else name} "


def _without_styles(text: str) -> str:
    """Drop colours, weights and sizes, with the braces around what they apply to."""
    braces = closing_braces(text) if _STYLE.search(text) else {}
    dropped: set[int] = set()
    for style in _STYLE.finditer(text):
        dropped.update(range(*style.span()))
        before = style.start() - 1
        if style.end() in braces:
            dropped |= {style.end(), braces[style.end()]}
        # As in `{\bf 5}`, unless the braces hold another command's argument.
        elif before in braces and not re.search(r"[A-Za-z}^_\]]$", text[:before]):
            dropped |= {before, braces[before]}
    return "".join(sign for at, sign in enumerate(text) if at not in dropped) if dropped else text
