"""The convention of Qwen's process reward models, which holds for local weights and on a server."""

QWEN_MARKER = "<extra_0>"
# The system prompt that they were trained with.
QWEN_SYSTEM = r"Please reason step by step, and put your final answer within \boxed{}."
