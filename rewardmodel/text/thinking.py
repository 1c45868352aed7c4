"""Tells a model's thinking from its reply."""

import re


def split_thinking(completion: str) -> tuple[str, str]:
    """Split a completion into its `<think>` text and its reply. An unclosed `<think>` runs to the end."""
    thinking, _, reply = completion.rpartition("</think>")
    if "<think>" in reply:
        reply, _, unclosed = reply.partition("<think>")
        thinking += "\n\n" + unclosed
    return re.sub(r"</?think>", "\n\n", thinking).strip(), reply.strip()
