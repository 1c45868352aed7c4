"""Replies from a local causal language model, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice

import torch
from transformers import AutoModelForCausalLM

from rewardmodel.core.validation import storable
from rewardmodel.generators.interface import Messages, Reply, Request
from rewardmodel.generators.settings import GeneratorSettings
from rewardmodel.network import loading
from rewardmodel.network.devices import (
    default_device,
    default_precision,
    memory_advice,
    without_cudnn_attention,
)
from rewardmodel.network.encoding import encodable


class LocalModel:
    def __init__(self, settings: GeneratorSettings) -> None:
        self._settings, name, device = settings, settings.generator_model, default_device()
        advice = f"The generator {name} could not be loaded. Check its name, or name the server that runs it"
        with loading.loading(advice), memory_advice("Choose a smaller generator."):
            dtype = loading.DTYPES[default_precision(device)]
            network, self._tokenizer = loading.load(name, None, dtype, architecture=AutoModelForCausalLM)
            self._network = network.to(device).eval()
        stops = network.generation_config.eos_token_id
        self._stops = {*(stops if isinstance(stops, list) else [stops]), self._tokenizer.eos_token_id} - {
            None
        }
        self._context = loading.context_length(network.config) or 10**9

    def generate(
        self, requests: Iterable[Request], should_continue: Callable[[], bool] = lambda: True
    ) -> Iterator[tuple[Request, list[Reply]]]:
        prompts = ((request, self._prompt(request.messages)) for request in requests)
        rows = ((request, tokens, i) for request, tokens in prompts for i in range(request.n))
        while should_continue() and (batch := list(islice(rows, self._settings.concurrency))):
            for request, tokens, i in batch:
                if len(tokens) >= self._context and i == 0:
                    cause = f"A prompt has {len(tokens):,} tokens, and the generator reads {self._context:,}."
                    yield request, [Reply("", refusal=cause)]
            if batch := [row for row in batch if len(row[1]) < self._context]:
                torch.manual_seed(batch[0][0].seed + batch[0][2])
                with memory_advice("Lower the concurrency, or the tokens in a reply."):
                    replies = self._batch([tokens for _, tokens, _ in batch])
                for request, part in groupby(zip(batch, replies, strict=True), key=lambda pair: pair[0][0]):
                    yield request, [reply for _, reply in part]

    def _prompt(self, messages: Messages) -> list[int]:
        begun = messages[-1]["role"] == "assistant"
        asked, prefix = (messages[:-1], messages[-1]["content"]) if begun else (messages, "")
        tokenizer = self._tokenizer
        if tokenizer.chat_template:
            text = tokenizer.apply_chat_template(asked, tokenize=False, add_generation_prompt=True)
        else:
            text = "".join(f"{message['content']}\n\n" for message in asked)
        return tokenizer.encode(encodable(text + prefix), add_special_tokens=not tokenizer.chat_template)

    @torch.inference_mode()
    def _batch(self, prompts: list[list[int]]) -> list[Reply]:
        settings, width = self._settings, max(map(len, prompts))
        filler = min(self._stops, default=0)
        tokens, mask = (
            torch.tensor([[pad] * (width - len(row)) + row for row in rows], device=self._network.device)
            for pad, rows in ((filler, prompts), (0, [[1] * len(row) for row in prompts]))
        )
        sampling = {"temperature": settings.temperature, "top_p": settings.top_p, "top_k": 0}
        with loading.quiet(), without_cudnn_attention():
            output = self._network.generate(
                input_ids=tokens,
                attention_mask=mask,
                max_new_tokens=min(settings.max_tokens, self._context - width),
                do_sample=settings.temperature > 0,
                eos_token_id=list(self._stops) or None,
                pad_token_id=filler,
                **(sampling if settings.temperature else {}),
            )
        return [self._reply(row) for row in output[:, width:].tolist()]

    def _reply(self, tokens: list[int]) -> Reply:
        end = next((i for i, token in enumerate(tokens) if token in self._stops), None)
        # Special tokens stay, since the thinking tags may be among them.
        text = storable(self._tokenizer.decode(tokens[:end]))
        return Reply(text, truncated=end is None, tokens=len(tokens[:end]))
