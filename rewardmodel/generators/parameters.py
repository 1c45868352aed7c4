"""The decoding parameters of a chat request, as far as a server takes them."""

import re
import threading
from typing import Any

from rewardmodel.generators.settings import GeneratorSettings

NEWER_NAMES = {"max_tokens": "max_completion_tokens"}
# When a server refuses `temperature` beside `top_p` it names both, and the temperature matters more.
DROPPABLE = ("seed", "top_p", "temperature")
# A server also names the token limit when a prompt leaves no room for it. Only this means the name itself.
_UNKNOWN = re.compile(
    r"unsupported|not (?:be )?(?:supported|allowed|permitted)|unknown|unrecogni[sz]ed|unexpected|deprecated",
    re.I,
)


class Parameters:
    """What is sent with each request. Each parameter is given up at most once, for all later requests."""

    def __init__(self, settings: GeneratorSettings) -> None:
        self._values = settings.model_dump(include={"temperature", "top_p", "max_tokens"}) | {"seed": None}
        self._lock = threading.Lock()
        self.notes: list[str] = []
        """A sentence for each change."""

    def for_request(self, seed: int) -> dict[str, Any]:
        with self._lock:
            return {name: seed if name == "seed" else value for name, value in self._values.items()}

    def adapt(self, sent: dict[str, Any], complaint: str) -> bool:
        """Drop or rename the parameter that a 400 names. Returns whether a second request would differ."""
        named = [name for name in sent if re.search(rf"\b{name}\b", complaint)]
        refused = next((name for name in DROPPABLE if name in named), None)
        if refused is None and (_UNKNOWN.search(complaint) or "max_completion_tokens" in complaint):
            too_long = re.search(r"context|too (?:large|long)", complaint)
            refused = None if too_long else next((name for name in NEWER_NAMES if name in named), None)
        with self._lock:
            # Requests run side by side, so another may have met the same refusal first.
            if refused in self._values:
                value = self._values.pop(refused)
                if newer := NEWER_NAMES.get(refused):
                    self._values[newer] = value
                remedy = f"`{newer}` is sent in its place" if newer else "it is no longer sent"
                self.notes.append(f"The server refused `{refused}`, so {remedy}.")
        return refused is not None
