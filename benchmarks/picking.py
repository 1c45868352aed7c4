"""What each part of the strategy `informative` adds, on validation problems: `python -m benchmarks.picking`.

It uses the practice problems that `stepmark study active-learning` keeps in STEPMARK_HOME.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks import argument_parser
from rewardmodel import Progress, ScoredSolution, TrainingSettings
from rewardmodel.core.records import Grade
from rewardmodel.generators.practice import practice_problems
from rewardmodel.selection import informative
from rewardmodel.studies import active_learning, efficiency, practice, runner
from rewardmodel.studies.active_learning import Scores
from rewardmodel.studies.catalog import Name, Setting
from rewardmodel.studies.material import Item, Material
from rewardmodel.studies.measures import Measure
from rewardmodel.studies.trials import Run

INFORMATIVE = active_learning.ARMS["informative, retrained"]
VARIANTS = {
    "uniform": {"strategy": "uniform"},
    "informative": INFORMATIVE,
    "without a model": INFORMATIVE | {"retrain": False, "without": "scores"},
    "without reference answers": INFORMATIVE | {"without": "grades"},
    "without the uniform share": INFORMATIVE | {"uniform_share": 0.0},
    "without class weights": INFORMATIVE | {"rare_flaws": 0.0},
}


class Ablations(active_learning.ActiveLearning):
    def pick(
        self, pool: Sequence[Item], left: list[int], scores: Scores, known: list[Item], count: int, run: Run
    ) -> list[int]:
        if run.get("without") == "scores":
            scores = dict.fromkeys(left, ScoredSolution([], [], 0))
        if run.get("without") == "grades":
            pool = [item._replace(grade=Grade.UNDECIDED) for item in pool]
        with patch.multiple(
            informative,
            UNIFORM_SHARE=run.get("uniform_share", informative.UNIFORM_SHARE),
            RARE_FLAWS=run.get("rare_flaws", informative.RARE_FLAWS),
        ):
            return super().pick(pool, left, scores, known, count, run)


# Here, so that it holds in the worker processes too.
runner.DESIGNS[Name.ACTIVE_LEARNING] = Ablations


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


def compare(study: runner.Study, processes: int) -> None:
    with runner.OnThisMachine(processes, Progress()) as performer:
        [rate] = study.tuned(performer)[0].values()
        runs = [
            {"arm": arm, "seed": seed, "rate": rate, "splits": ["validation"], **how}
            for seed in range(study.design.scale.seeds)
            for arm, how in VARIANTS.items()
        ]
        results = study.results(runs, "", performer)
    for measure, arms in active_learning.efficiencies(results, "validation").items():
        for arm in VARIANTS:
            rounds = zip(*(result["rounds"] for result in results if result["arm"] == arm), strict=True)
            curve = [
                fmean(Measure(measure).of(one["validation"][measure]) for one in size) for size in rounds
            ]
            fits = [
                f"{efficiency.in_words(fit)} in {cost}"
                for cost, fit in arms.get(arm, {}).items()
                if fit["interval"]
            ]
            print(measure, arm, [round(100 * value, 1) for value in curve], *fits, sep="; ")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--setting", type=Setting, choices=list(Setting), default=Setting.FREQUENT_ERRORS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()
    if options.tiny:
        with TemporaryDirectory() as folder:
            compare(runner.Study("active-learning", tiny_material(Path(folder)), True, seeds=1), 1)
    else:
        workspace = Path(os.environ["STEPMARK_HOME"], "workspace", "studies")
        material = practice.prepare(workspace, False, Progress(), options.setting)
        compare(runner.Study("active-learning", material, False, options.seeds), options.processes)


if __name__ == "__main__":
    main()
