"""The preset `quick` on AgentProcessBench's HotpotQA labels: `python -m benchmarks.agents FOLDER`.

The model is cross-validated by question, and stands beside a position baseline and the published judges on
the same traces. Each fold's threshold comes from an inner cross-validation on the other folds. The recipe is
the default one, and nothing else is tuned. FOLDER caches the base's forward pass.
"""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from benchmarks import DATA, argument_parser
from benchmarks.real_data import Probes, Row
from rewardmodel.core.records import Rating, first_error
from rewardmodel.evaluation import first_error as first_errors
from rewardmodel.evaluation import steps
from rewardmodel.evaluation.candidates import EvaluatedSolution, grouped
from rewardmodel.evaluation.intervals import interval, share_interval
from rewardmodel.formats.reading import Reader
from rewardmodel.scoring.scores import DEFAULT_THRESHOLD, predicted_error
from rewardmodel.training.settings import CPU_BASE, TrainingSettings

FOLDS = 6
TINY_FOLDS, TINY_TRACES, TINY_CHARACTERS = 3, 12, 3000


class Trace(NamedTuple):
    id: str
    question: int
    row: Row


# Trains on the first traces, and gives step scores for the second.
Method = Callable[[Sequence[Trace], Sequence[Trace]], list[Sequence[float]]]


def read() -> list[Trace]:
    traces = []
    for entry in Reader(DATA / "agents/hotpotqa.jsonl"):
        [sample], about = entry.samples, entry.metadata
        assert sample.conversation
        problem, texts, contexts = sample.conversation.model_input()
        row = Row(problem, tuple(texts), len(texts), tuple(sample.ratings or ()), None, None, contexts)
        name = "{data_source}:{query_index}:{sample_index}".format_map(about)
        traces.append(Trace(name, about["query_index"], row))
    return traces


def fitting(traces: list[Trace], probes: Probes) -> list[Trace]:
    """A trace over the token limit would get no score, so every method is measured without those."""
    tree, limit = probes.model.new_tree(), probes.model.tokenizer.model_max_length
    return [
        t for t in traces if tree.length(tree.add(t.row.problem, t.row.steps, t.row.contexts)[-1]) <= limit
    ]


def by_model(probes: Probes) -> Method:
    def scores(training: Sequence[Trace], test: Sequence[Trace]) -> list[Sequence[float]]:
        probes.train([trace.row for trace in training], [])
        return [scored.step_scores or () for scored in probes.score([trace.row for trace in test])]

    return scores


def by_position(training: Sequence[Trace], test: Sequence[Trace]) -> list[Sequence[float]]:
    rated = [step for trace in training for step in enumerate(trace.row.ratings) if step[1] is not None]
    known = [position for position, _ in rated], [rating for _, rating in rated]
    return [[step.score for step in steps.by_position(*known, range(t.row.length))] for t in test]


def cross_validate(method: Method, traces: list[Trace], folds: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each trace's step scores and predicted first error, from a model that did not see its question."""
    questions = sorted({trace.question for trace in traces})
    parts = grouped(traces, lambda trace: questions.index(trace.question) % folds)

    @cache
    def held_out(*left_out: int) -> dict[str, Sequence[float]]:
        test = [trace for fold in left_out for trace in parts[fold]]
        scored = method([trace for trace in traces if trace not in test], test)
        return {trace.id: scores for trace, scores in zip(test, scored, strict=True)}

    inner: dict[int, list[EvaluatedSolution]] = defaultdict(list)
    for pair in combinations(parts, 2):
        for fold, other in (pair, pair[::-1]):
            inner[fold] += [trace.row.candidate(held_out(*pair)[trace.id]) for trace in parts[other]]
    scores, errors = {}, {}
    for fold, tuning in inner.items():
        threshold = (
            first_errors.choose_threshold(tuning) if first_errors.has_both(tuning) else DEFAULT_THRESHOLD
        )
        scores |= held_out(fold)
        errors |= {name: predicted_error(scored, threshold) for name, scored in held_out(fold).items()}
    return scores, errors


def figures(
    traces: list[Trace], scores: dict[str, Any], errors: dict[str, Any], with_interval: bool = False
) -> dict[str, Any]:
    """Intervals go by question. A trace without a verdict counts as a miss."""
    questions = list(grouped(traces, lambda trace: trace.question).values())
    truth = {trace.id: first_error(trace.row.ratings) for trace in traces}
    hit = {name: errors.get(name, "no verdict") == error for name, error in truth.items()}
    flawed, clean = ([hit[name] for name in truth if (truth[name] is None) == c] for c in (False, True))
    rated = [
        [
            (rating is not Rating.NEGATIVE, score)
            for trace in group
            for rating, score in zip(trace.row.ratings, scores.get(trace.id, ()), strict=False)
            if rating is not None and score is not None
        ]
        for group in questions
    ]

    def auc(weights: Sequence[float]) -> float:
        drawn = [
            step for group, w in zip(rated, weights, strict=True) for step in group * round(w * len(rated))
        ]
        return steps.auc([sound for sound, _ in drawn], [score for _, score in drawn]) or 0.5

    # The means of these rows are how often a resample drew each question.
    one_hot = [[float(i == j) for j in range(len(rated))] for i in range(len(rated))]
    return {
        "without_verdict": len(truth) - len(errors),
        "first_error": fmean(hit.values()),
        "first_error_interval": share_interval([(sum(hit[t.id] for t in g), len(g)) for g in questions]),
        "f1": float(first_errors.f1(fmean(flawed or [0]), fmean(clean or [0]))),
        "step_auc": auc([1 / len(rated)] * len(rated)),
        "step_auc_interval": interval(one_hot, auc) if with_interval else None,
    }


def judges(traces: list[Trace]) -> dict[str, dict[str, Any]]:
    """A judge's rating of -1, 0 or 1 serves as its score."""
    wanted = {trace.id: trace for trace in traces}
    ratings: dict[str, dict[str, Any]] = defaultdict(dict)
    for row in map(json.loads, (DATA / "agents/verdicts.jsonl").read_text().splitlines()):
        if row["id"] in wanted:
            assert tuple(row["people"]) == wanted[row["id"]].row.ratings
            for judge, given in row["judges"].items():
                if given and set(given) != {None}:
                    ratings[judge][row["id"]] = given
    return {
        judge: figures(traces, given, {name: r.index(-1) if -1 in r else None for name, r in given.items()})
        for judge, given in ratings.items()
    }


def measure(settings: TrainingSettings, folder: Path, traces: list[Trace], folds: int) -> dict[str, Any]:
    probes = Probes(settings, folder)
    traces = fitting(traces, probes)
    found = {
        "traces": {
            "count": len(traces),
            "questions": len({trace.question for trace in traces}),
            "flawed": sum(Rating.NEGATIVE in trace.row.ratings for trace in traces),
            "steps": sum(trace.row.length for trace in traces),
        },
        "model": figures(traces, *cross_validate(by_model(probes), traces, folds), True),
        "position": figures(traces, *cross_validate(by_position, traces, folds), True),
        "never an error": figures(traces, {}, dict.fromkeys(trace.id for trace in traces)),
    }
    ranked = sorted(judges(traces).items(), key=lambda judge: -judge[1]["first_error"])
    found |= {f"best judge, {ranked[0][0]}": ranked[0][1], f"worst judge, {ranked[-1][0]}": ranked[-1][1]}
    names = ("first_error", "f1", "step_auc")
    found[f"median of {len(ranked)} judges"] = {
        name: median(row[name] for _, row in ranked) for name in names
    }
    return found


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="for the cached features")
    parser.add_argument("--base", default=CPU_BASE)
    parser.add_argument("--precision", default="bf16", help="float32 is faster on a CPU without bf16")
    parser.add_argument("--max-tokens", type=int, default=4096, help="longer traces are left out")
    options = parser.parse_args()
    settings = TrainingSettings(base_model=options.base, preset="quick", max_tokens=options.max_tokens)
    traces = read()
    if options.tiny:
        traces = [t for t in traces if len("".join(t.row.contexts)) < TINY_CHARACTERS][:TINY_TRACES]
        with TemporaryDirectory() as folder:
            report = measure(settings.but(layers=2), Path(folder), traces, TINY_FOLDS)
    elif options.folder:
        report = measure(settings.but(precision=options.precision), options.folder, traces, FOLDS)
    else:
        parser.error("give a folder, or --tiny")
    print(f"Processor seconds: {time.process_time():.0f}.")
    for name, row in report.items():
        print(name, json.dumps(row))


if __name__ == "__main__":
    main()
