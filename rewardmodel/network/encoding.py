"""Problems and steps as tokens, in a prefix tree that holds each shared beginning once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from transformers import PreTrainedTokenizerBase

from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Example, Outcome, Rating, StepProbabilities, Trajectory

SEPARATOR = "\n"

# The nodes from a problem down to one of its steps.
Branch = tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    """The text around a problem and its steps. Each step ends with the marker."""

    marker: str = SEPARATOR
    after_problem: str = SEPARATOR
    opening: str | None = None
    """None for whatever special tokens the tokenizer adds by itself."""
    between_steps: str = ""


def encodable(text: str) -> str:
    """Replace any half of a surrogate pair, which JSON can carry and no tokenizer takes."""
    return text.encode(errors="replace").decode()


def encode(tokenizer: PreTrainedTokenizerBase, text: str, *, opens: bool) -> list[int]:
    """Tokenize a user's text as plain text, even where it spells a special token."""
    return tokenizer.encode(
        encodable(text), add_special_tokens=opens, split_special_tokens=True, verbose=False
    )


class PrefixTree:
    """A trie of problems and steps. Each node is tokenized alone, so its end is known without a search."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, layout: Layout | None = None) -> None:
        self.tokens: list[list[int]] = []
        self.parents: list[int | None] = []
        self.context_tokens: dict[int, int] = {}
        """How many of a node's first tokens are a conversation's context, and not the step's own."""
        self._tokenizer = tokenizer
        self._layout = layout = layout or Layout()
        self._opening, self._after_problem, self._marker, self._between_steps = (
            tokenizer.encode(text, add_special_tokens=False, split_special_tokens=False)
            for text in (layout.opening or "", layout.after_problem, layout.marker, layout.between_steps)
        )
        self._nodes: dict[tuple[int | None, str, str], int] = {}
        self._lengths: list[int] = []

    def add(self, problem: str, steps: Sequence[str], contexts: Sequence[str] = ()) -> Branch:
        branch = [self._node(None, problem, 0)]
        for index, step in enumerate(steps):
            branch.append(self._node(branch[-1], step, index + 1, contexts[index] if contexts else ""))
        return tuple(branch)

    def length(self, node: int) -> int:
        """Tokens from the start of the problem to the end of this node."""
        return self._lengths[node]

    def own_length(self, node: int) -> int:
        return len(self.tokens[node]) - self.context_tokens.get(node, 0)

    def branch(self, node: int) -> Branch:
        nodes = [node]
        while (parent := self.parents[nodes[-1]]) is not None:
            nodes.append(parent)
        return tuple(reversed(nodes))

    def _step_tokens(self, text: str, number: int) -> list[int]:
        before = self._between_steps if number > 1 else []
        return before + encode(self._tokenizer, text, opens=False) + self._marker

    def _node(self, parent: int | None, text: str, number: int, context: str = "") -> int:
        if (key := (parent, context, text)) not in self._nodes:
            if parent is None:
                problem = encode(self._tokenizer, text, opens=self._layout.opening is None)
                tokens = self._opening + problem + self._after_problem
            else:
                tokens = self._step_tokens(context + text, number)
            self._nodes[key] = len(self.tokens)
            if context:
                own = len(encode(self._tokenizer, text, opens=False)) + len(self._marker)
                self.context_tokens[len(self.tokens)] = max(0, len(tokens) - own)
            self.tokens.append(tokens)
            self.parents.append(parent)
            self._lengths.append(len(tokens) + (0 if parent is None else self._lengths[parent]))
        return self._nodes[key]


@dataclass
class Labels:
    """The examples within the token limit, by node. A step that solutions share has a rating from each."""

    tree: PrefixTree
    ratings: dict[int, list[Rating]] = field(default_factory=lambda: defaultdict(list))
    """What a model is measured on: each rated step, or the last step of each outcome."""
    targets: dict[int, list[Rating]] = field(default_factory=lambda: defaultdict(list))
    """What a model learns from: `ratings`, except that an outcome stands at every step that fits."""
    solutions: int = 0
    lost_solutions: int = 0
    lost_ratings: int = 0
    longest: int = 0
    """The token limit at which no rating would be lost."""

    @cached_property
    def branches(self) -> list[Branch]:
        return [self.tree.branch(node) for node in self.ratings]

    @cached_property
    def target_branches(self) -> list[Branch]:
        return [self.tree.branch(node) for node in self.targets]

    @property
    def tokens_to_read(self) -> int:
        return sum(len(self.tree.tokens[node]) for node in set().union(*self.target_branches))

    @cached_property
    def all_ratings(self) -> list[Rating]:
        return [rating for ratings in self.ratings.values() for rating in ratings]

    @property
    def positions(self) -> list[int]:
        """Which step of its solution each of `all_ratings` is for."""
        return [len(branch) - 2 for branch in self.branches for _ in self.ratings[branch[-1]]]

    def for_each_rating(self, predictions: Mapping[int, StepProbabilities]) -> list[StepProbabilities]:
        """Predictions by node, in the order of `all_ratings`."""
        return [predictions[node] for node, ratings in self.ratings.items() for _ in ratings]


def encode_labels(
    examples: Sequence[Example], tokenizer: PreTrainedTokenizerBase, progress: Progress
) -> Labels:
    labels = Labels(PrefixTree(tokenizer))

    def fits(node: int) -> bool:
        return bool(labels.tree.length(node) <= tokenizer.model_max_length)

    for done, example in enumerate(examples):
        progress.advance("Reading the labels", done, len(examples))
        rated = _rated(labels.tree, example)
        kept = [(node, r) for node, r in rated if fits(node)]
        for node, rating in kept:
            labels.ratings[node].append(rating)
        if isinstance(example, Outcome):
            taught = [(n, r) for last, r in rated for n in labels.tree.branch(last)[1:] if fits(n)]
        else:
            taught = kept
        for node, rating in taught:
            labels.targets[node].append(rating)
        labels.solutions += bool(taught)
        labels.longest = max([labels.longest, *(labels.tree.length(node) for node, _ in rated)])
        labels.lost_solutions += len(kept) < len(rated)
        labels.lost_ratings += len(rated) - len(kept)
    return labels


def _rated(tree: PrefixTree, example: Trajectory | Outcome) -> list[tuple[int, Rating]]:
    problem, steps, contexts = example.problem, example.steps, example.contexts
    path = tree.add(problem, steps, contexts)[1:]
    if isinstance(example, Outcome):
        return [(node, Rating.POSITIVE if example.correct else Rating.NEGATIVE) for node in path[-1:]]
    ratings = zip(path, example.ratings, strict=False)
    rated = [(node, Rating(rating)) for node, rating in ratings if rating is not None]
    for position, text, rating in example.alternatives:
        rated.append((tree.add(problem, [*steps[:position], text], contexts)[-1], Rating(rating)))
    return rated
