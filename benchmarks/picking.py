"""Other ways to pick wrong answers, on validation problems: `python -m benchmarks.picking`.

It uses the practice problems that `stepmark study active-learning` keeps in STEPMARK_HOME.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks import argument_parser
from rewardmodel import Progress, TrainingSettings
from rewardmodel.core.records import Grade
from rewardmodel.generators.practice import practice_problems
from rewardmodel.selection.picks import Candidate
from rewardmodel.studies import active_learning, efficiency, practice, runner
from rewardmodel.studies.catalog import Name
from rewardmodel.studies.material import Item, Material
from rewardmodel.studies.trials import Run

WRONG = {"strategy": "convincing-wrong"}
VARIANTS = {
    "uniform": {"strategy": "uniform"},
    "80% wrong, as in the paper": WRONG,
    "one of each problem": WRONG | {"picking": {"per_problem": 1}},
    "each with a new step": WRONG | {"new_steps": True},
    "50% wrong": WRONG | {"picking": {"share": 0.5}},
    "by the lowest step": WRONG | {"reduce": "min"},
    "a selector with 800 free labels": WRONG | {"selector_size": 800},
    "half uniform": {"strategy": "half-uniform"},
    "20% lowest-scoring right answers": WRONG | {"doubted": 0.2},
    "50% lowest-scoring right answers": WRONG | {"doubted": 0.5},
}


class Remedies(active_learning.ActiveLearning):
    """The ways to pick that the product has no option for."""

    def pick(self, left: list[Candidate], count: int, run: Run, pool: Sequence[Item]) -> list[Candidate]:
        best_first = sorted(left, key=lambda candidate: -candidate.score)
        if run.get("new_steps"):
            said, novel = set(), []
            for candidate in best_first:
                if not said.issuperset(steps := pool[candidate.solution].steps):
                    said.update(steps)
                    novel.append(candidate._replace(score=candidate.score + 1))
            return super().pick(list({c.solution: c for c in (*left, *novel)}.values()), count, run, pool)
        if "doubted" not in run:
            return super().pick(left, count, run, pool)
        wrong = [c for c in best_first if c.grade is Grade.WRONG][: round(count * (1 - run["doubted"]))]
        rest = [c for c in reversed(best_first) if c.grade is Grade.CORRECT]
        return [*wrong, *rest][:count]


# Here, so that it holds in the worker processes too.
runner.DESIGNS[Name.ACTIVE_LEARNING] = Remedies


def tiny_material(folder: Path) -> Path:
    """Template-written solutions in place of the study's, whose generator takes minutes to train."""
    items = [
        Item(one.problem, s.steps, Grade.WRONG if s.slip else Grade.CORRECT, truth=list(s.ratings))
        for one in practice_problems(16, 4, seed=0)
        for s in one.solutions
    ]
    material = Material(
        source="Practice problems",
        pool=items[:48],
        validation=items[48:],
        test=[],
        foreign=[],
        settings=TrainingSettings(base_model="tiny", layers=1, epochs=1),
        largest=16,
    )
    (path := folder / "material.json").write_text(material.model_dump_json())
    return path


def compare(study: runner.Study, seeds: range, processes: int) -> None:
    with runner.OnThisMachine(processes, Progress()) as performer:
        [rate] = study.tuned(performer)[0].values()
        runs = [
            {"arm": arm, "seed": seed, "rate": rate, "on": "validation", **how}
            for seed in seeds
            for arm, how in VARIANTS.items()
        ]
        results = study.results(runs, "", performer)
    ratios = active_learning.efficiencies(results)
    for arm, picks in active_learning.picks_by_arm(results).items():
        ours = [result["rounds"] for result in results if result["arm"] == arm]
        curve = [
            round(100 * fmean(fmean(one["accuracies"]) for one in size), 1)
            for size in zip(*ours, strict=True)
        ]
        fit = ratios.get(arm, {}).get("size", {})
        print(arm, curve, efficiency.in_words(fit) if fit.get("interval") else "", picks, sep="; ")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    if options.tiny:
        with TemporaryDirectory() as folder:
            compare(runner.Study("active-learning", tiny_material(Path(folder)), True), range(1), 1)
    else:
        material = practice.prepare(
            Path(os.environ["STEPMARK_HOME"], "workspace", "studies"), False, Progress()
        )
        compare(runner.Study("active-learning", material, False), range(options.seeds), 2)


if __name__ == "__main__":
    main()
