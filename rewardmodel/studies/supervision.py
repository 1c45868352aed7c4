"""Process labels against outcome labels on the same solutions, at growing sizes."""

from collections import Counter
from statistics import fmean
from typing import Any

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Grade, Rating
from rewardmodel.studies import panels, trials
from rewardmodel.studies.material import Item, Labels
from rewardmodel.studies.trials import Design, Result, Run


class Supervision(Design):
    def items(self) -> list[Item]:
        return [item for item in self.material.pool if item.taught and item.grade is not Grade.UNDECIDED]

    def arms(self) -> list[Labels]:
        if not any(item.taught for item in self.material.pool):
            raise Refusal("This study needs a teacher. Train or add a PRM, or import step scores.")
        self.require_enough("graded solutions")
        exact = [Labels.TRUE_STEPS] if all(item.truth for item in self.items()) else []
        return [Labels.TAUGHT_STEPS, Labels.TAUGHT_OUTCOMES, Labels.ANSWERS, *exact]

    def runs(self, rates: dict[str, float]) -> list[Run]:
        return [
            {"arm": arm, "size": size, "seed": seed, "rate": rates[arm]}
            for seed in range(self.scale.seeds)
            for arm in self.arms()
            for size in self.sizes()
        ]

    def perform(self, run: Run) -> Result:
        arm, items = Labels(run["arm"]), self.drawn(run["size"], run["seed"])
        with self.trained(items, arm, run["seed"], run["rate"]) as scorer:
            accuracies = self.accuracies(scorer, self.material.test)
        return {**run, "steps": arm.steps(items), "accuracies": accuracies}

    def read(self, results: list[Result]) -> dict[str, Any]:
        points = [panels.Measured(r["arm"], r["size"], r["steps"], fmean(r["accuracies"])) for r in results]
        figure = panels.by_cost(points, f"Best-of-{self.largest_n()}", trials.baselines(self.material.test))
        arms = figure[0].arms
        taught, *outcomes = (arms[arm] for arm in self.arms()[:3])
        wins = sum(all(ours.mean > theirs[i].mean for theirs in outcomes) for i, ours in enumerate(taught))
        caught, flattered = self._false_positives(), " It was trained on those labels, so this flatters it."
        findings = [
            f"With {self.sizes()[-1]:,} solutions: "
            + ", ".join(f"{arm.lower()} {figure[0].last(arm)}" for arm in arms)
            + ".",
            f"The teacher's process labels beat both kinds of outcome at {wins} of {len(taught)} sizes.",
            "Of {right_answers:,} right answers the teacher rejects {rejected:,}. It catches {caught:,} "
            "of the {known:,} known to have a wrong step, and rejects {sound_rejected:,} of the {sound:,} "
            "known to be sound.".format(**caught)
            + (flattered if self.material.teacher_knows_truth else ""),
        ]
        return {"panels": figure, "findings": findings, "false_positives": caught}

    def _false_positives(self) -> dict[str, int]:
        right = [item for item in self.items() if item.grade is Grade.CORRECT]
        verdicts = Counter((_is_flawed(item), Rating.NEGATIVE in (item.taught or ())) for item in right)
        return {
            "right_answers": len(right),
            "rejected": sum(count for (_, rejected), count in verdicts.items() if rejected),
            "known": verdicts[True, True] + verdicts[True, False],
            "caught": verdicts[True, True],
            "sound": verdicts[False, True] + verdicts[False, False],
            "sound_rejected": verdicts[False, True],
        }


def _is_flawed(item: Item) -> bool | None:
    """Say whether a solution has a wrong step, or return None if its labels leave that open."""
    truth = item.truth or [None]
    return True if Rating.NEGATIVE in truth else None if None in truth else False
