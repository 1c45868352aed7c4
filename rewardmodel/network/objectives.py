"""Training losses: on step ratings, on outcomes, and on the next token."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.checkpoint import checkpoint

from rewardmodel.core.records import Kind, Rating
from rewardmodel.network.encoding import Labels, encode
from rewardmodel.network.model import RewardModel
from rewardmodel.network.optimization import Loss
from rewardmodel.network.packing import Pack

# With Qwen's vocabulary, the logits of this many tokens take 150 MB, and those of a whole batch 2.5 GB.
LOGITS_CHUNK = 256


class LabelLoss:
    """Cross-entropy: a PRM's on each rated step's pooled features, an ORM's on every solution token."""

    def __init__(self, model: RewardModel, labels: Labels, *, from_scratch: bool = False) -> None:
        self._model, self._targets = model, labels.targets
        self._every_token = model.kind is Kind.ORM
        vocabulary = model.tokenizer.get_vocab() if from_scratch else {}
        self._numbers = {token for text, token in vocabulary.items() if text.isdecimal()}
        self.targets = sum(
            len(ratings) * (labels.tree.own_length(node) if self._every_token else 1)
            for node, ratings in labels.targets.items()
        )

    def __call__(self, batch: Sequence[Pack]) -> Loss:
        steps = [
            (row, span, self._targets[node])
            for row, item in enumerate(batch)
            for node, span in item.spans.items()
            if node in self._targets
        ]
        supervised = steps
        if self._every_token:
            supervised = [(row, range(i, i + 1), ratings) for row, span, ratings in steps for i in span]
        places, targets = [(row, span) for row, span, _ in supervised], [item[2] for item in supervised]
        states = self._model.states(batch, None if self._numbers else self._model.pooled_tokens(places))
        logits = self._model.head(self._model.pool(states, places))
        total = cross_entropy(logits, self._model.counts(targets), reduction="sum")
        sound = [(row, span) for row, span, ratings in steps if Rating.NEGATIVE not in ratings]
        return Loss(total, sum(map(len, targets)), self._next_number_loss(batch, states, sound))

    def _next_number_loss(
        self, batch: Sequence[Pack], states: Tensor, sound: list[tuple[int, range]]
    ) -> Tensor | float:
        """An auxiliary next-token loss on the numbers in sound steps, for a model trained from scratch.

        Ratings alone are too sparse to teach arithmetic. Words are no targets, since their noise leaves some
        seeds near chance.
        """
        places = [(row, i) for row, span in sound for i in span if batch[row].tokens[i] in self._numbers]
        if not places:
            return 0.0
        sources = [row * states.shape[1] + batch[row].previous[index] for row, index in places]
        chosen = states.flatten(0, 1).index_select(0, torch.tensor(sources, device=states.device))
        numbers = torch.tensor([batch[row].tokens[index] for row, index in places], device=states.device)
        return cross_entropy(chosen @ self._model.network.get_input_embeddings().weight.T, numbers)


class TextLoss:
    """Plain language modelling. A document over the token limit is read in pieces."""

    def __init__(self, model: RewardModel, head: nn.Module, texts: Sequence[str]) -> None:
        self._model, self._head = model, head
        limit = model.tokenizer.model_max_length
        documents = (encode(model.tokenizer, text + "\n", opens=True) for text in texts)
        pieces = (tokens[i : i + limit] for tokens in documents for i in range(0, len(tokens), limit))
        self.packs = [Pack(piece, list(range(len(piece)))) for piece in pieces if len(piece) > 1]
        self.targets = sum(len(item) - 1 for item in self.packs)

    def __call__(self, batch: Sequence[Pack]) -> Loss:
        following = self._model.padded((item.tokens[1:] for item in batch), filler=-1)
        real = following >= 0
        states = self._model.states(batch)[:, :-1][real]
        chunks = zip(states.split(LOGITS_CHUNK), following[real].split(LOGITS_CHUNK), strict=True)
        # The backward pass makes each chunk's logits again, so only one chunk's exist at a time.
        losses = [checkpoint(self._log_loss, *chunk, use_reentrant=False) for chunk in chunks]
        return Loss(torch.stack(losses).sum(), len(states))

    def _log_loss(self, states: Tensor, following: Tensor) -> Tensor:
        logits = self._head(states.to(next(self._head.parameters()).dtype)).float()
        return cross_entropy(logits, following, reduction="sum")
