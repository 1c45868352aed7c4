"""Which solutions pass a token limit, and a limit that they would fit, estimated without a tokenizer."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

DEFAULT_MAX_TOKENS = 2048
# On agents' traces and on long mathematical reasoning, the median count of these pieces is within 5% of
# SmolLM2's count of tokens. A fixed number of characters to a token is off by 20% to 40%.
_PIECE = re.compile(r"[A-Za-z]{1,7}|[!-/:-@\[-`{-~]{1,2}|\S|\n| (?=\d)")
MARGIN = 1.1
# What the bases for a CPU read. A few very long solutions should not hide that this is enough for the rest.
COMMON_CONTEXT = 8192


def fitting_limit(tokens: float) -> int:
    return math.ceil(tokens / 1024) * 1024


@dataclass
class Overlong:
    """Counts the solutions that probably pass `limit`."""

    limit: int = DEFAULT_MAX_TOKENS
    count: int = 0
    longest: int = 0
    past_common_context: int = 0

    def add(self, problem: str, steps: Iterable[str], contexts: Iterable[str] = ()) -> None:
        text = "\n".join([problem, *steps, *contexts])
        if len(text) > self.limit and (tokens := _PIECE.subn("", text)[1]) > self.limit:
            self.count += 1
            self.past_common_context += tokens > COMMON_CONTEXT
            self.longest = max(self.longest, tokens)

    @property
    def proposed(self) -> int:
        return fitting_limit(self.longest * MARGIN)

    def sentence(self) -> str:
        if not self.count:
            return ""
        left = self.past_common_context
        nearly = f", and {COMMON_CONTEXT:,} all but about {left:,}" if 0 < left < self.count else ""
        return (
            f"Solutions over the token limit of {self.limit:,}: about {self.count:,}. They get no score, and "
            f"only their steps that fit are learnt from. A token limit of {self.proposed:,} would fit them"
            f"{nearly}, with a base that reads that far."
        )
