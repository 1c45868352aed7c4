"""Which generator to sample from, and its decoding parameters."""

from pydantic import Field

from rewardmodel.core.settings import Settings, setting

INSTRUCTION = r"Solve the problem. Write one step on each line, and end with the final answer in \boxed{}."


class GeneratorSettings(Settings, frozen=True):
    generator_model: str = Field(
        title="Generator",
        description="The server's name for the model or, without a server, a causal Hugging Face model "
        "such as HuggingFaceTB/SmolLM2-135M-Instruct.",
        min_length=1,
        max_length=1000,
    )
    generator_url: str | None = setting(
        None,
        "Server",
        "The base URL of an OpenAI-compatible server, which usually ends in /v1.",
        pattern=r"^https?://[^\s@?#]+$",
    )
    temperature: float = setting(0.8, "Temperature", "0 is greedy decoding.", ge=0, le=5)
    top_p: float = setting(0.95, "Top-p", "The probability mass that nucleus sampling keeps.", gt=0, le=1)
    max_tokens: int = setting(
        1024,
        "Maximum new tokens",
        "A reply that reaches this is kept, and marked as truncated.",
        ge=1,
        le=10**6,
    )
    concurrency: int = setting(
        8,
        "Concurrency",
        "For each worker: parallel requests to a server, or the batch size of a local model.",
        ge=1,
        le=256,
    )
    timeout: float = setting(300.0, "Timeout, in seconds", "For one request to a server.", gt=0, le=3600)
    prefill: bool = setting(
        False,
        "The server supports assistant prefill",
        "As vLLM and llama.cpp do. Otherwise the prompt asks it to continue the prefix.",
    )
    seed: int = setting(
        0, "Seed", "With the problem and the sample's number, it seeds each request.", ge=0, lt=2**63
    )
    instruction: str = setting(
        INSTRUCTION,
        "Instruction",
        "The prompt that comes before each problem.",
        max_length=20_000,
        json_schema_extra={"lines": 3},
    )
    examples: str = setting(
        "",
        "Few-shot examples",
        "Each is a problem, a blank line and its solution. A line of --- stands between two.",
        max_length=100_000,
        json_schema_extra={"lines": 6},
    )
