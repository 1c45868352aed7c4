"""Does `tiny` learn the arithmetic of the practice problems? Prints it beside baselines that cannot.

python -m benchmarks.practice_model [--seeds 1 2 3] [--split validation|test]
"""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks import argument_parser
from rewardmodel.core.records import Split, Trajectory, first_error
from rewardmodel.evaluation.steps import auc
from rewardmodel.generators.exercises import ANY
from rewardmodel.generators.practice import (
    DEMO_LABELLED,
    DEMO_PROBLEMS,
    DEMO_SAMPLES,
    MISSES,
    PracticeProblem,
    Slip,
    practice_problems,
)
from rewardmodel.network.scoring import Scorer
from rewardmodel.network.training import train
from rewardmodel.training.settings import TrainingSettings

Solutions = Sequence[tuple[str, Sequence[str]]]
Ranker = Callable[[Solutions], Sequence[float]]
RESULT = re.compile(r"(?<== )\d+(?=\$)")
MODEL, WORDS_AND_DIGITS = "tiny", "Bag of words, with digits"
SOLUTION_AUC, BEST_OF_N, MINIMAL_PAIRS = "Solution AUC", f"Best-of-{DEMO_SAMPLES}", "Minimal pairs"


def labels(problems: Sequence[PracticeProblem]) -> list[Trajectory]:
    return [
        Trajectory(item.problem, solution.steps[: len(solution.ratings)], solution.ratings)
        for item in problems
        for solution in dict.fromkeys(item.solutions[:DEMO_LABELLED])
    ]


def bag_of_words(problems: Sequence[PracticeProblem], *, digits: bool) -> Ranker:
    """Fitted to whole solutions: cut at the first error, their length would tell."""

    def text(problem: str, steps: Sequence[str]) -> str:
        whole = " ".join([problem, *steps])
        return whole if digits else re.sub(r"\d+", "N", whole)

    samples = [(item.problem, solution) for item in problems for solution in item.solutions[:DEMO_LABELLED]]
    model = make_pipeline(
        CountVectorizer(token_pattern=r"\w+|\S", ngram_range=(1, 2)), LogisticRegression(C=0.1, max_iter=2000)
    )
    model.fit(
        [text(problem, solution.steps) for problem, solution in samples],
        [first_error(solution.ratings) is None for _, solution in samples],
    )
    return lambda solutions: model.decision_function([text(*solution) for solution in solutions]).tolist()


def product_score(folder: Path) -> Ranker:
    scorer = Scorer(folder)
    return lambda solutions: [result.score or 0.0 for result in scorer.score(solutions)]


def answer(steps: Sequence[str]) -> str:
    return steps[-1].partition(r"\boxed{")[2].rpartition("}")[0]


def votes(solutions: Solutions) -> list[float]:
    counts = Counter((problem, answer(steps)) for problem, steps in solutions)
    return [counts[problem, answer(steps)] for problem, steps in solutions]


def best_of_n(problems: Sequence[PracticeProblem], scores: Sequence[float]) -> float:
    """How often the top sample has the right answer. A tie counts as a random pick among the tied."""
    chances = []
    for index, item in enumerate(problems):
        own = scores[index * DEMO_SAMPLES : (index + 1) * DEMO_SAMPLES]
        top = [solution for solution, score in zip(item.solutions, own, strict=True) if score == max(own)]
        chances.append(fmean(answer(solution.steps) == item.answer for solution in top))
    return fmean(chances)


def minimal_pairs(problems: Sequence[PracticeProblem], random: Random) -> tuple[Solutions, Solutions]:
    """Clean solutions up to a calculation, and the same with only that calculation's result changed."""
    sound, changed = [], []
    for item in problems:
        steps = next((solution.steps for solution in item.solutions if not solution.slip), ())
        for index, step in enumerate(steps):
            if found := RESULT.search(step):
                wrong = random.choice(
                    [int(found[0]) + miss for miss in MISSES if int(found[0]) + miss in ANY]
                )
                sound.append((item.problem, steps[: index + 1]))
                changed.append((item.problem, (*steps[:index], RESULT.sub(str(wrong), step))))
    return sound, changed


def measure(seed: int, split: Split, tiny: bool = False) -> tuple[dict[str, dict[str, float | None]], float]:
    """Each ranker's measures on held-out problems, and the seconds that training took."""
    problems = practice_problems(40 if tiny else DEMO_PROBLEMS, DEMO_SAMPLES, seed)
    tenth = len(problems) // 10
    test, validation, training = problems[:tenth], problems[tenth : 2 * tenth], problems[2 * tenth :]
    held_out = test if split is Split.TEST else validation
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        settings = TrainingSettings(base_model="tiny", seed=seed, epochs=1 if tiny else None)
        train(labels(training), folder, settings, validation=labels(validation))
        seconds = time.perf_counter() - start
        rankers: dict[str, Ranker] = {
            MODEL: product_score(Path(folder)),
            "Majority vote": votes,
            WORDS_AND_DIGITS: bag_of_words(training, digits=True),
            "Bag of words, digits masked": bag_of_words(training, digits=False),
            "Shortest first": lambda solutions: [-len("".join(steps)) for _, steps in solutions],
            "Random": lambda solutions: [0] * len(solutions),
        }
        pairs = minimal_pairs(held_out, Random(seed))
        return {name: _measures(ranker, held_out, pairs) for name, ranker in rankers.items()}, seconds


def _measures(
    ranker: Ranker, problems: Sequence[PracticeProblem], pairs: tuple[Solutions, Solutions]
) -> dict[str, float | None]:
    slips = [solution.slip for item in problems for solution in item.solutions]
    scores = ranker([(item.problem, solution.steps) for item in problems for solution in item.solutions])
    wins = [
        (sound > changed) + (sound == changed) / 2 for sound, changed in zip(*map(ranker, pairs), strict=True)
    ]
    measures = {
        SOLUTION_AUC: auc([slip is None for slip in slips], scores),
        BEST_OF_N: best_of_n(problems, scores),
        MINIMAL_PAIRS: None if ranker is votes else fmean(wins),
    }
    for kind in Slip:
        rows = [row for row, slip in enumerate(slips) if slip in (None, kind)]
        measures[f"AUC, {kind}"] = auc([slips[row] is None for row in rows], [scores[row] for row in rows])
    return measures


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--split", type=Split, choices=[Split.VALIDATION, Split.TEST], default=Split.TEST)
    arguments = parser.parse_args()
    table: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in arguments.seeds[:1] if arguments.tiny else arguments.seeds:
        results, seconds = measure(seed, arguments.split, arguments.tiny)
        print(f"Seed {seed}: trained in {seconds:.0f} s.", flush=True)
        for name, measures in results.items():
            for column, value in measures.items():
                table[name][column] += [] if value is None else [value]

    print("\n| Ranked by |", " | ".join(table[MODEL]), "|\n" + "|---" * (len(table[MODEL]) + 1) + "|")
    for name, row in table.items():
        cells = [
            f"{fmean(seen):.2f} ({min(seen):.2f} to {max(seen):.2f})" if seen else "" for seen in row.values()
        ]
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
