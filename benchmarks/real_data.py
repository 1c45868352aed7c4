"""The preset `quick` on public labels: `python -m benchmarks.real_data FOLDER [--base NAME] [--share 0.2]`.

It measures three things, each beside trivial baselines, and none on a problem that its model has seen:

1. First-error F1 on MR-GSM8K, cross-validated by problem. Each of ten rounds is an 80/10/10 split.
2. First-error F1 on ProcessBench's GSM8K part, with a model trained on MR-GSM8K's other problems.
3. Votes among GPT-3's four samples for a GSM8K problem, scored by the models of the cross-validation.

Nearly all the time goes into the base's forward pass. FOLDER caches it, so a stopped run loses little.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import DATA, argument_parser
from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Grade, Rating, Trajectory
from rewardmodel.evaluation import first_error, steps
from rewardmodel.evaluation.best_of_n import Pool
from rewardmodel.evaluation.candidates import EvaluatedSolution, grouped
from rewardmodel.evaluation.intervals import interval
from rewardmodel.evaluation.report import evaluate
from rewardmodel.formats.reading import Reader, given_answer
from rewardmodel.grading.plain import vote_key
from rewardmodel.network import defaults, loading, quick
from rewardmodel.network.encoding import encode_labels
from rewardmodel.network.features import FeatureCache
from rewardmodel.network.processes import Processes
from rewardmodel.scoring.scores import DEFAULT_THRESHOLD, Reduce
from rewardmodel.training import mathtext
from rewardmodel.training.settings import CPU_BASE, Precision, TrainingSettings

RECIPES: dict[str, dict[str, Any]] = {
    "default": {},
    "mean": {"pooling": "mean"},
    "tuned": {"pooling": "mean", "tune": True},
    "surprise": {"pooling": "mean", "tune": True, "surprise": True},
}
FOLDS = 10
TINY_FOLDS, TINY_SHARE, TINY_SAMPLE_SHARE = 3, 0.012, 0.003

Report = dict[str, Any]


@dataclass(frozen=True)
class Row:
    """A solution. A labelled one ends at its first error, since later steps cannot change what is found."""

    problem: str
    steps: tuple[str, ...]
    length: int
    ratings: tuple[Rating | None, ...]
    correct: bool | None
    answer: str | None
    contexts: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        """The same for a problem in every file, whatever its spacing and quotes."""
        return " ".join(re.findall(r"\w+", self.problem.casefold()))

    def draw(self, purpose: str) -> float:
        """A number from 0 to 1 that is fixed for the problem, and independent for each purpose."""
        return int(sha256(f"{purpose} {self.key}".encode()).hexdigest()[:8], 16) / 2**32

    def fold(self, folds: int) -> int:
        return int(self.draw("fold") * folds)

    def candidate(self, step_scores: Sequence[float]) -> EvaluatedSolution:
        return EvaluatedSolution(
            id=0,
            problem=self.key,
            steps=self.length,
            grade=Grade.UNDECIDED if self.ratings else Grade.CORRECT if self.correct else Grade.WRONG,
            answer=vote_key(self.answer),
            is_sample=not self.ratings,
            score=Reduce.PRODUCT(step_scores),
            step_scores=step_scores,
            ratings=self.ratings,
        )


def read(name: str, share: float, **mapping: str) -> list[Row]:
    """The solutions to a random share of a file's problems. A larger share holds each smaller one."""
    rows = []
    for entry in Reader(DATA / name, mapping=mapping):
        for sample in entry.samples:
            texts, ratings = sample.steps or (), tuple(sample.ratings or ())
            # Only MR-GSM8K numbers its steps.
            texts = [re.sub(r"^Step \d+:\s*", "", text) if "mr-gsm8k" in name else text for text in texts]
            kept = tuple(texts[: len(ratings) or None])
            rows.append(Row(entry.problem, kept, len(texts), ratings, sample.correct, given_answer(sample)))
    return [row for row in rows if row.draw("order") < share]


def corrupted(count: int) -> list[Row]:
    """GSM8K's first `count` train solutions, and simulated negatives: each step with one number changed."""
    rows, random = [], Random(0)
    for line in (DATA / "gsm8k/train.jsonl").read_text().splitlines()[:count]:
        record = json.loads(line)
        problem, sound = record["question"], tuple(record["answer"].splitlines())
        rows.append(Row(problem, sound, len(sound), (Rating.POSITIVE,) * len(sound), True, None))
        for index, step in enumerate(sound[:-1]):
            if numbers := re.findall(r"\d+", step):
                number = random.choice(numbers)
                wrong = re.sub(rf"(?<!\d){number}(?!\d)", str(int(number) + random.randint(1, 9)), step)
                ratings = (*[None] * index, Rating.NEGATIVE)
                rows.append(Row(problem, (*sound[:index], wrong), len(sound), ratings, False, None))
    return rows


def without(rows: Sequence[Row], others: Sequence[Row]) -> list[Row]:
    """The rows whose problem shares no 13 words in a row with one of `others`."""
    clean = set(mathtext.without({row.problem for row in rows}, {row.problem for row in others}))
    return [row for row in rows if row.problem in clean]


class Probes:
    """The steps of `train` and `Scorer` on one loaded base, which spares saving a copy for each fold.

    Every model learns from `extra` too.
    """

    def __init__(self, settings: TrainingSettings, folder: Path, extra: Sequence[Row] = ()) -> None:
        self.extra = extra
        self.processes, name = Processes(), str(settings.base_model)
        self.wanted = defaults.for_machine(settings, self.processes.device)
        self.depths = defaults.candidate_layers(settings, loading.base_config(name))
        self.model = loading.load_base(name, self.wanted, self.processes.device, self.depths[-1])
        self.cache = FeatureCache(self.model, folder, self.depths)
        self.chosen: list[tuple[int | None, float | None]] = []
        """The layers and the L2 penalty of each model so far."""

    def train(self, training: Sequence[Row], validation: Sequence[Row]) -> None:
        model, silent = self.model, Progress()
        labels, held_out = (
            encode_labels(
                [Trajectory(r.problem, r.steps, r.ratings, (), r.contexts) for r in rows],
                model.tokenizer,
                silent,
            )
            for rows in ([*training, *self.extra], validation)
        )
        grid = quick.search_grid(self.wanted, model, self.depths, held_out, silent)
        settings = defaults.for_model(self.wanted, model, labels)
        used, *_ = quick.train_probes(
            model, self.cache, grid, settings, labels, held_out, self.processes, silent
        )
        self.chosen.append((used.layers, used.l2_penalty))
        print(f"Trained on {len(training):,}: layer {used.layers}, L2 penalty {used.l2_penalty}", flush=True)

    def score(self, rows: Sequence[Row]) -> list[EvaluatedSolution]:
        tree, index = self.model.new_tree(), self.depths.index(self.chosen[-1][0] or 0)
        branches = [tree.add(row.problem, row.steps, row.contexts)[1:] for row in rows]
        predictions = {}
        for batch in self.cache.layer_features(tree, {node for branch in branches for node in branch}):
            predictions |= self.model.predict({node: layers[index] for node, layers in batch.items()})
        scores = ([predictions[node].score for node in branch] for branch in branches)
        return [row.candidate(step_scores) for row, step_scores in zip(rows, scores, strict=True)]


def first_errors(rounds: Sequence[tuple[list[EvaluatedSolution], list[EvaluatedSolution]]]) -> Report:
    """Pool the test solutions of several rounds, each judged at its own validation threshold."""
    tested, margins, flagged = [], [], []
    for validation, test in rounds:
        tunable = first_error.has_both(validation)
        threshold = first_error.choose_threshold(validation) if tunable else DEFAULT_THRESHOLD
        tested += test
        margins += [replace(s, step_scores=[x - threshold for x in s.step_scores or ()]) for s in test]
        flagged += [min(s.step_scores or ()) < threshold for s in validation]
    positions, ratings, scores = zip(*(step for s in tested for step in s.rated_steps()), strict=True)
    # Fitted to the test labels themselves, which can only make the baselines harder to beat.
    baselines = first_error.baselines(tested, tested) if first_error.has_both(tested) else {}
    return {
        **first_error.measure(margins, 0.0),
        "baselines": baselines,
        "step_auc": steps.auc([rating is not Rating.NEGATIVE for rating in ratings], scores),
        "baseline_step_auc": steps.rating_auc(ratings, steps.by_position(positions, ratings, positions)),
        "flagged_in_validation": fmean(flagged or [0]),
        "flagged_in_test": fmean(min(s.step_scores or ()) < 0 for s in margins),
    }


def cross_validate(
    probes: Probes, labelled: list[Row], samples: list[Row], folds: int
) -> tuple[Report, list[EvaluatedSolution]]:
    """Return the first-error figures on `labelled`, and the samples, each scored by its own fold's model."""
    # Where all samples are right, or none is, every way of choosing does alike, so they need no scores.
    mixed = {
        key for key, rows in grouped(samples, lambda r: r.key).items() if len({r.correct for r in rows}) > 1
    }
    scored = [row.candidate([0.5]) for row in samples if row.key not in mixed]
    rounds = []
    for fold in range(folds):
        test = [row for row in labelled if row.fold(folds) == fold]
        to_score = [row for row in samples if row.fold(folds) == fold and row.key in mixed]
        rest = without(labelled, test + to_score)
        validation = [row for row in rest if row.fold(folds) == (fold + 1) % folds]
        probes.train([row for row in rest if row.fold(folds) != (fold + 1) % folds], validation)
        rounds.append((probes.score(validation), probes.score(test)))
        scored += probes.score(to_score)
    return first_errors(rounds), scored


def transfer(probes: Probes, labelled: list[Row], test: list[Row]) -> Report:
    """Train on the labelled problems that `test` lacks, and find the first errors of `test`."""
    parts = grouped(without(labelled, test), lambda row: row.fold(5) == 0)
    probes.train(parts[False], parts[True])
    scored = probes.score(test)
    halves = grouped(zip(test, scored, strict=True), lambda pair: pair[0].fold(2))
    first, second = ([candidate for _, candidate in halves[half]] for half in (0, 1))
    return {
        "processbench": first_errors([(probes.score(parts[True]), scored)]),
        # What a project gets by following the report's advice, and no test of transfer.
        "processbench, threshold from its other half": first_errors([(first, second), (second, first)]),
    }


def votes(samples: list[EvaluatedSolution]) -> Report:
    """Accuracy of each way to choose among a problem's samples, and the weighted vote's lead on majority."""
    report = evaluate(samples)
    size, leads = str(report["pool"]["size"]), []
    for group in grouped(samples, lambda sample: sample.problem).values():
        pool = Pool(group)
        weighted, plain = (
            pool.voted(w, [len(group)])[0] for w in ([s.score or 0 for s in group], [1] * len(group))
        )
        leads.append(weighted - plain)
    return {
        "problems": len(leads),
        **report["best_of_n"][size],
        "intervals": report["intervals"][size],
        "weighted_lead": fmean(leads),
        "weighted_lead_interval": interval(leads),
    }


def measure(
    settings: TrainingSettings,
    folder: Path,
    share: float,
    sample_share: float,
    folds: int,
    transfers: bool = True,
    to_corrupt: int = 0,
) -> Report:
    labelled = read("mr-gsm8k/first_errors.json", share)
    samples = read("samples/gsm8k_4_each.jsonl", sample_share, published_correct="correct")
    probes = Probes(settings, folder, without(corrupted(to_corrupt), labelled + samples))
    found, scored = cross_validate(probes, labelled, samples, folds)
    report = {"mr-gsm8k": found}
    if transfers:
        report |= transfer(probes, labelled, read("processbench/gsm8k.json", share))
    return report | ({"votes": votes(scored)} if scored else {}) | {"layers_and_penalties": probes.chosen}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="for the cached features and the reports")
    parser.add_argument("--base", default=CPU_BASE)
    parser.add_argument("--recipe", choices=RECIPES, default="tuned")
    parser.add_argument("--share", type=float, default=1.0, help="of the labelled problems, from 0 to 1")
    parser.add_argument("--sample-share", type=float, default=1.0, help="of the problems to vote on")
    parser.add_argument("--precision", choices=list(map(str, Precision)))
    parser.add_argument("--without-processbench", action="store_true")
    parser.add_argument("--corrupted", type=int, default=0, help="GSM8K solutions to make negatives from")
    options = parser.parse_args()
    settings = TrainingSettings(
        base_model=options.base, preset="quick", precision=options.precision, **RECIPES[options.recipe]
    )
    if options.tiny:
        with TemporaryDirectory() as folder:
            sizes = TINY_SHARE, TINY_SAMPLE_SHARE, TINY_FOLDS
            report = measure(settings.but(layers=2), Path(folder), *sizes, to_corrupt=1)
    elif options.folder:
        report = measure(
            settings,
            options.folder,
            options.share,
            options.sample_share,
            FOLDS,
            not options.without_processbench,
            options.corrupted,
        )
        parts = (
            Path(options.base).name,
            options.recipe,
            options.share,
            options.sample_share,
            options.corrupted,
        )
        (options.folder / f"{'-'.join(map(str, parts))}.json").write_text(json.dumps(report, indent=2))
    else:
        parser.error("give a folder, or --tiny")
    for part, figures in report.items():
        print(part, json.dumps(figures))


if __name__ == "__main__":
    main()
