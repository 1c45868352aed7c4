"""Problems and steps as tokens, in a prefix tree that holds each shared beginning once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from transformers import PreTrainedTokenizerBase

from rewardmodel.progress import Progress
from rewardmodel.records import Rating, StepProbabilities, Trajectory

SEPARATOR = "\n"

# The nodes from a problem down to one of its steps.
Branch = tuple[int, ...]


def encodable(text: str) -> str:
    """JSON can carry half of a surrogate pair, which no tokenizer takes."""
    return text.encode(errors="replace").decode()


class PrefixTree:
    """A node is a problem or a step. Each is tokenized alone, so its end is known without a search."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        self.tokens: list[list[int]] = []
        self._tokenizer = tokenizer
        self._separator = self._encode(SEPARATOR, first=False)
        self._nodes: dict[tuple[int | None, str], int] = {}
        self._lengths: list[int] = []

    def add(self, problem: str, steps: Sequence[str]) -> Branch:
        branch = [self._node(None, problem)]
        for step in steps:
            branch.append(self._node(branch[-1], step))
        return tuple(branch)

    def length(self, node: int) -> int:
        """Tokens from the start of the problem to the end of this node."""
        return self._lengths[node]

    def _node(self, parent: int | None, text: str) -> int:
        if (parent, text) not in self._nodes:
            tokens = self._encode(text, first=parent is None) + self._separator
            self._nodes[parent, text] = len(self.tokens)
            self.tokens.append(tokens)
            self._lengths.append(len(tokens) + (0 if parent is None else self._lengths[parent]))
        return self._nodes[parent, text]

    def _encode(self, text: str, *, first: bool) -> list[int]:
        return self._tokenizer.encode(
            encodable(text), add_special_tokens=first, split_special_tokens=True, verbose=False
        )


@dataclass(frozen=True)
class Labels:
    """The ratings within the token limit, by node. A step that solutions share has one from each."""

    tree: PrefixTree
    branches: list[Branch]
    ratings: dict[int, list[Rating]]
    solutions: int
    lost: int

    @property
    def all_ratings(self) -> list[Rating]:
        return [rating for ratings in self.ratings.values() for rating in ratings]

    def for_each_rating(self, predictions: Mapping[int, StepProbabilities]) -> list[StepProbabilities]:
        """Predictions by node, in the order of `all_ratings`."""
        return [predictions[node] for node, ratings in self.ratings.items() for _ in ratings]


def encode_labels(
    trajectories: Sequence[Trajectory], tokenizer: PreTrainedTokenizerBase, progress: Progress
) -> Labels:
    tree = PrefixTree(tokenizer)
    branches = []
    ratings = defaultdict(list)
    solutions = lost = 0
    for done, trajectory in enumerate(trajectories):
        progress.advance("Reading the labels", done, len(trajectories))
        problem, steps = trajectory.problem, trajectory.steps
        path = tree.add(problem, steps)
        rated = [(path[: i + 2], rating) for i, rating in enumerate(trajectory.ratings) if rating is not None]
        for position, text, rating in trajectory.alternatives:
            rated.append((tree.add(problem, [*steps[:position], text]), rating))
        kept = [
            (branch, rating)
            for branch, rating in rated
            if tree.length(branch[-1]) <= tokenizer.model_max_length
        ]
        for branch, rating in kept:
            branches.append(branch)
            ratings[branch[-1]].append(rating)
        solutions += bool(kept)
        lost += len(rated) - len(kept)
    return Labels(tree, branches, dict(ratings), solutions, lost)
