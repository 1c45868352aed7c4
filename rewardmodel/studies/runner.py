"""Driving one study. Each finished run is a file, so the same call goes on after an interruption."""

import hashlib
import json
import multiprocessing
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import Any

from pebble import ProcessExpired, ProcessPool

from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress
from rewardmodel.core.subprocesses import end_with_parent
from rewardmodel.core.validation import digest
from rewardmodel.evaluation.candidates import grouped
from rewardmodel.studies import catalog, figure, panels
from rewardmodel.studies.active_learning import ActiveLearning
from rewardmodel.studies.best_of_n import BestOfN, Transfer
from rewardmodel.studies.catalog import Name
from rewardmodel.studies.material import Labels, Material, write_whole
from rewardmodel.studies.supervision import Supervision
from rewardmodel.studies.trials import Result, Run
from rewardmodel.training.model_card import public_name

FORMAT = 1
DESIGNS = {
    Name.BEST_OF_N: BestOfN,
    Name.SUPERVISION: Supervision,
    Name.ACTIVE_LEARNING: ActiveLearning,
    Name.TRANSFER: Transfer,
}

# Gets each of the runs performed, here or elsewhere. The text names the stage.
Performer = Callable[["Study", list[Run], str], None]


class Study:
    def __init__(self, name: str, material_file: str | Path, quick: bool, seeds: int | None = None) -> None:
        self.name, self.path, self.quick = Name(name), Path(material_file), quick
        scale = catalog.QUICK if quick else catalog.FULL
        self.design = DESIGNS[self.name](Material.load(self.path), scale._replace(seeds=seeds or scale.seeds))
        with self.path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        self._folder = self.path.parent / f"runs-{digest(FORMAT, content, self.design.scale)}"
        self._folder.mkdir(exist_ok=True)

    @property
    def arguments(self) -> tuple[str, str, bool, int]:
        """The arguments with which another process opens the same study."""
        return self.name.value, str(self.path), self.quick, self.design.scale.seeds

    def _file(self, run: Run) -> Path:
        # Two studies that tune alike share that work.
        return self._folder / f"{digest(run, '' if 'tunes' in run else self.name)}.json"

    def perform(self, run: Run) -> None:
        if not self._file(run).exists():
            result = self._tune(run) if "tunes" in run else self.design.perform(run)
            write_whole(self._file(run), json.dumps(result))

    def _tune(self, run: Run) -> Result:
        design = self.design
        items = design.drawn(run["size"], run["seed"])
        with design.trained(items, Labels(run["tunes"]), run["seed"], run["rate"]) as scorer:
            return {**run, "accuracy": design.validate(scorer)}

    def results(self, runs: list[Run], stage: str, performer: Performer) -> list[Result]:
        if waiting := [run for run in runs if not self._file(run).exists()]:
            performer(self, waiting, stage)
        return [json.loads(self._file(run).read_text()) for run in runs]

    def tuned(self, performer: Performer) -> tuple[dict[str, float], list[Result]]:
        """Return each arm's best multiple of the learning rate, and the results of all that were tried."""
        design, arms = self.design, self.design.arms()
        among = digest([item[:2] for item in design.items()], len(design.validation()))
        measure, size = design.tuning_measure(), design.sizes()[-2]
        tries = [
            {"tunes": arm, "rate": rate, "size": size, "among": among, "by": measure, "seed": seed}
            for arm in arms
            for rate in (design.scale.rates if measure else ())
            # No measured run has these seeds.
            for seed in range(design.scale.seeds, design.scale.seeds + design.tuning_seeds)
        ]
        results = self.results(tries, "Choosing learning rates on validation problems", performer)
        tried = [
            seeds[0] | {"accuracy": fmean(result["accuracy"] for result in seeds)}
            for seeds in grouped(results, lambda result: (result["tunes"], result["rate"])).values()
        ]
        # A tie goes to the usual rate.
        ranked = sorted(tried, key=lambda result: (result["accuracy"], result["rate"] == 1))
        best = {result["tunes"]: result["rate"] for result in ranked}
        return {arm.value: best.get(arm, 1.0) for arm in arms}, tried

    def report(self, performer: Performer) -> dict[str, Any]:
        design, material = self.design, self.design.material
        design.require_test_data()
        rates, tried = self.tuned(performer)
        found = design.read(self.results(design.runs(rates), "Training and measuring", performer))
        base = material.settings.base_model
        settings = {
            "material": material.source,
            "quick": self.quick,
            "seeds": design.scale.seeds,
            "sizes": design.sizes(),
            "pool": len(design.items()),
            **{part: _counted(getattr(material, part)) for part in ("validation", "test", "foreign")},
            "training": material.settings.but(base_model=base and public_name(base)).model_dump(mode="json"),
            "solutions_read_in_a_run": material.passes,
            "learning_rate_multiples": rates,
            "tuned_by": design.tuning_measure(),
            "tuning": [
                {key: result[key] for key in ("tunes", "rate", "size", "accuracy")} for result in tried
            ],
        }
        about = {"format": FORMAT, "study": self.name.value, **catalog.DESCRIPTIONS[self.name]._asdict()}
        return (
            about
            | found
            | {"panels": [panel.model_dump() for panel in found["panels"]], "settings": settings}
        )


def _counted(items: Sequence[Any]) -> dict[str, int]:
    return {"problems": len({item.problem for item in items}), "samples": len(items)}


def files(report: dict[str, Any]) -> dict[str, str]:
    """Return the figure, the table and the report, each under its file extension."""
    shown, settings = [panels.Panel(**panel) for panel in report["panels"]], report["settings"]
    caption = f"{settings['material']}. Mean and range of {settings['seeds']} seeds."
    return {
        "svg": figure.to_svg(shown, caption),
        "csv": panels.to_csv(shown),
        "json": json.dumps(report, indent=1),
    }


_opened = lru_cache(maxsize=1)(Study)


def _perform(arguments: tuple[str, str, bool, int], run: Run) -> None:
    _opened(*arguments).perform(run)


class OnThisMachine:
    """A context manager that performs a study's runs in a pool of processes, or in this one."""

    def __init__(self, processes: int, progress: Progress) -> None:
        context, self._progress = multiprocessing.get_context("spawn"), progress
        self._pool = (
            ProcessPool(processes, initializer=end_with_parent, context=context) if processes > 1 else None
        )

    def __enter__(self) -> Performer:
        return self._run

    def __exit__(self, *exception: object) -> None:
        if self._pool:
            self._pool.stop()
            self._pool.join()

    def _run(self, study: Study, runs: list[Run], stage: str) -> None:
        futures = (
            [self._pool.schedule(_perform, [study.arguments, run]) for run in runs] if self._pool else []
        )
        for done, run in enumerate(runs):
            self._progress.advance(stage, done, len(runs))
            try:
                futures[done].result() if futures else study.perform(run)
            except ProcessExpired:
                raise Refusal(
                    "A run's process was killed, perhaps for memory. Use fewer processes."
                ) from None
