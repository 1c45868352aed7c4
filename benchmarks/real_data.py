"""A small PRM on public labels: `python -m benchmarks.real_data FOLDER RECIPE [--test]`.

Recipes are compared on validation problems. `--test` reports on problems that neither training nor validation
has, from ProcessBench's GSM8K part and from GPT-3's GSM8K samples.
"""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import DATA, argument_parser
from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Example, Grade, Outcome, Rating, Trajectory
from rewardmodel.core.validation import digest
from rewardmodel.evaluation.candidates import EvaluatedSolution
from rewardmodel.evaluation.report import evaluate
from rewardmodel.formats.reading import Reader, given_answer
from rewardmodel.grading.plain import vote_key
from rewardmodel.network.scoring import Scorer
from rewardmodel.network.training import train
from rewardmodel.training import mathtext
from rewardmodel.training.settings import CPU_BASE, TrainingSettings

# Longer MATH solutions cost more time, and are less like GSM8K's.
LONGEST = 1100
TINY_ROWS = 3
QUICK = TrainingSettings(base_model=CPU_BASE, preset="quick")
LORA = TrainingSettings(preset="lora", epochs=1, batch_tokens=1536)
# Each recipe's settings, and the one that it starts from.
RECIPES = {
    "quick": (QUICK, None),
    "quick-with-answers": (QUICK, None),
    "lora": (LORA, "quick"),
    "orm": (QUICK.but(kind="orm"), None),
}


@dataclass(frozen=True)
class Row:
    problem: str
    steps: tuple[str, ...]
    ratings: tuple[Rating | None, ...]
    correct: bool | None
    answer: str | None

    @property
    def key(self) -> str:
        """The same for a problem in every file, whatever its spacing and quotes."""
        return " ".join(re.findall(r"\w+", self.problem.casefold()))

    @property
    def rated(self) -> "Row":
        return replace(self, steps=self.steps[: len(self.ratings)])


class Printing(Progress):
    def log(self, message: str) -> None:
        print(message, flush=True)


def read(name: str, **mapping: str) -> list[Row]:
    return [
        Row(entry.problem, tuple(s.steps or ()), tuple(s.ratings or ()), s.correct, given_answer(s))
        for entry in Reader(DATA / name, mapping=mapping)
        for s in entry.samples
    ]


def without(rows: Sequence[Row], others: Sequence[Row]) -> list[Row]:
    clean = set(mathtext.without({row.problem for row in rows}, {row.problem for row in others}))
    return [row for row in rows if row.problem in clean]


def splits() -> dict[str, list[Row]]:
    benchmark = read("processbench/gsm8k.json")
    samples = read("samples/gsm8k_4_each.jsonl", published_correct="correct")
    # Only MR-GSM8K numbers its steps.
    gsm8k = [
        replace(row, steps=tuple(re.sub(r"^Step \d+:\s*", "", step) for step in row.steps))
        for row in without(read("mr-gsm8k/first_errors.json"), benchmark)
    ]
    math = [r for r in read("processbench/math.json") if len(r.problem + "".join(r.rated.steps)) < LONGEST]
    held_out = {row.key for row in gsm8k + math if int(digest(row.key), 16) % 4 == 0}
    seen = {row.key for row in gsm8k}
    return {
        "train": [row for row in gsm8k + math if row.key not in held_out],
        "validation": [row for row in gsm8k + math if row.key in held_out],
        "test": benchmark,
        "train samples": [row for row in samples if row.key in seen - held_out],
        "validation samples": [row for row in samples if row.key in held_out],
        "test samples": without(samples, gsm8k),
    }


def examples(data: dict[str, list[Row]], split: str, kind: str) -> list[Example]:
    if kind == "orm":
        return [Outcome(row.problem, row.steps, bool(row.correct)) for row in data[f"{split} samples"]]
    return [Trajectory(row.problem, row.rated.steps, row.ratings) for row in data[split]]


def from_answers(rows: Sequence[Row]) -> list[Example]:
    """A sample's published outcome as the rating of its last step."""
    return [
        Trajectory(row.problem, row.steps, (*[None] * (len(row.steps) - 1), Rating(1 if row.correct else -1)))
        for row in rows
    ]


def candidates(rows: Sequence[Row], scorer: Scorer, orm: Scorer | None = None) -> list[EvaluatedSolution]:
    """Steps past a first error are not read: they cannot change whether it is found."""
    pairs = [(row.problem, (row.rated if row.ratings else row).steps) for row in rows]
    outcomes = [result.score for result in orm.stream(pairs)] if orm else [None] * len(rows)
    return [
        EvaluatedSolution(
            id=i,
            problem=row.key,
            steps=len(row.steps),
            grade=Grade.UNDECIDED if row.ratings else Grade.CORRECT if row.correct else Grade.WRONG,
            answer=vote_key(row.answer),
            is_sample=not row.ratings,
            score=result.score,
            step_scores=result.step_scores,
            orm_score=outcome,
            ratings=row.ratings,
        )
        for i, (row, result, outcome) in enumerate(zip(rows, scorer.stream(pairs), outcomes, strict=True))
    ]


def trained(name: str, folder: Path, data: dict[str, list[Row]]) -> Scorer:
    settings, earlier = RECIPES[name]
    if not (folder / name).exists():
        start = time.process_time()
        result = train(
            examples(data, "train", settings.kind)
            + (from_answers(data["train samples"]) if "answers" in name else []),
            folder / name,
            settings,
            validation=examples(data, "validation", settings.kind) if settings.preset == "quick" else (),
            warm_start=earlier and folder / earlier,
            workspace=folder,
            progress=Printing(),
        )
        print(f"{time.process_time() - start:.0f} s of processor time.", result.metrics, flush=True)
    return Scorer(folder / name, workspace=folder)


def measure(recipe: str, folder: Path, data: dict[str, list[Row]], test: bool) -> None:
    print({name: len(rows) for name, rows in data.items()}, flush=True)
    scorer = trained(recipe, folder, data)
    split = "test" if test else "validation"
    orm = trained("orm", folder, data) if test else None
    validation = candidates(data["validation"], scorer)
    labelled = candidates(data["test"], scorer) if test else validation
    report: dict[str, Any] = evaluate(
        labelled + candidates(data[f"{split} samples"], scorer, orm), validation
    )
    (folder / f"{recipe}-{split}.json").write_text(json.dumps(report, indent=2))
    for part in ("first_error", "best_of_n", "lead_over_majority", "ways_to_score"):
        print(part, json.dumps(report[part]))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="for the models, their features and the reports")
    parser.add_argument("recipe", choices=RECIPES, nargs="?", default="quick")
    parser.add_argument("--test", action="store_true")
    options = parser.parse_args()
    if options.tiny:
        # Never in FOLDER, where a full run would take these models for its own.
        with TemporaryDirectory() as folder:
            few = {name: rows[:TINY_ROWS] for name, rows in splits().items()}
            measure("quick", Path(folder), few, test=True)
    elif options.folder:
        measure(options.recipe, options.folder, splits(), options.test)
    else:
        parser.error("give a folder, or --tiny")


if __name__ == "__main__":
    main()
