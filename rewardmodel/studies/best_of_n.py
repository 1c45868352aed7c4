"""A PRM and an ORM from the same solutions, against majority vote: as N grows, and on foreign problems."""

from typing import Any

from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Grade
from rewardmodel.evaluation import curves
from rewardmodel.evaluation.candidates import grouped
from rewardmodel.studies import trials
from rewardmodel.studies.material import Item, Labels
from rewardmodel.studies.panels import Panel, by_arm
from rewardmodel.studies.trials import Design, Result, Run

METHODS = {
    "model": "PRM",
    "orm": "ORM",
    "majority": "Majority vote",
    "random": "Random pick",
    "oracle": "Oracle",
}
MOST_KINDS = 8
COMPARED = ("PRM", "ORM", "Majority vote", "Random pick")


class BestOfN(Design):
    def items(self) -> list[Item]:
        return [item for item in self.material.pool if item.truth and item.grade is not Grade.UNDECIDED]

    def arms(self) -> list[Labels]:
        self.require_enough("solutions that are both labelled and graded")
        return [Labels.TRUE_STEPS, Labels.ANSWERS]

    def runs(self, rates: dict[str, float]) -> list[Run]:
        return [{"seed": seed, "rates": rates} for seed in range(self.scale.seeds)]

    def test_sets(self) -> dict[str, list[Item]]:
        return {"test": self.material.test}

    def perform(self, run: Run) -> Result:
        items, sets = self.drawn(self.sizes()[-1], run["seed"]), self.test_sets()
        scores = []
        for arm in self.arms():
            with self.trained(items, arm, run["seed"], run["rates"][arm]) as scorer:
                scores.append({name: trials.score(scorer, part) for name, part in sets.items()})
        prm, orm = scores
        reports = {
            name: curves.measure(trials.candidates(part, prm[name], orm[name]), None, Progress())
            for name, part in sets.items()
        }
        # A set in which every solution is too long to score has no ORM.
        scored = {name: report for name, report in reports.items() if "orm" in report["best_of_n"]["1"]}
        if list(sets)[-1] not in scored:
            raise Refusal("No test solution could be scored: each is empty, or longer than the base reads.")
        return {"reports": scored}

    def _cost(self) -> str:
        size = self.sizes()[-1]
        items = [item for seed in range(self.scale.seeds) for item in self.drawn(size, seed)]
        right = sum(item.grade is Grade.CORRECT for item in items) / len(items)
        steps = Labels.TRUE_STEPS.steps(items) / self.scale.seeds
        return (
            f"Both models learn from {size:,} solutions, {right:.0%} of them with right answers, "
            f"and the PRM from {steps:,.0f} of their steps."
        )

    def read(self, results: list[Result]) -> dict[str, Any]:
        reports = [result["reports"]["test"] for result in results]
        n = reports[0]["pool"]["size"]
        growing = _curves("Best-of-N", reports)
        exact = trials.baselines(self.material.test).get("Exact checker")
        growing.baselines = {} if exact is None else {"Exact checker": exact}
        ways = by_arm(
            ("PRM", f"{way}, neutral {neutral.rpartition('_')[2]}", values[way])
            for report in reports
            for neutral, values in report["ways_to_score"].items()
            for way in ("product", "min")
        )
        difficulty = by_arm(
            (METHODS[method], quintile, row[method])
            for report in reports
            for quintile, row in report["breakdowns"].get("difficulty", {}).items()
            for method in ("model", "orm", "majority")
        )
        panels = [
            growing,
            Panel(title=f"Ways to score, N = {n}", x_name="", shape="bars", arms=ways),
            Panel(
                title=f"By difficulty, N = {n}",
                x_name="Quintile, hardest last",
                shape="bars",
                arms=difficulty,
            ),
        ]
        leads = [report["lead_over_majority"] for report in reports]
        low, high = (sum(lead["interval"][end] for lead in leads) / len(leads) for end in (0, 1))
        findings = [
            self._cost(),
            f"At N = {n}: {_standing(growing)}, oracle {growing.last('Oracle')}.",
            f"Over test problems, the PRM's lead on majority vote has a 95% interval of {100 * low:.1f} to "
            f"{100 * high:.1f} points, averaged over seeds.",
        ]
        return {"panels": [panel for panel in panels if panel.arms], "findings": findings}


class Transfer(BestOfN):
    def arms(self) -> list[Labels]:
        if not self.material.foreign:
            raise Refusal(
                "No test problem is of a kind that the labelled train problems lack. A problem's kind is its "
                "`subject` or `dataset` key."
            )
        return super().arms()

    def validation(self) -> list[Item]:
        known = {item.family for item in self.items()}
        return [item for item in self.material.validation if item.family in known]

    def test_sets(self) -> dict[str, list[Item]]:
        foreign = grouped(self.material.foreign, lambda item: item.family)
        home = [item for item in self.material.test if item.family not in foreign]
        sets = {"trained-on kinds": home, **(foreign if len(foreign) <= MOST_KINDS else {})}
        return {name: items for name, items in sets.items() if items} | {
            "all new kinds": self.material.foreign
        }

    def read(self, results: list[Result]) -> dict[str, Any]:
        reports = {name: [result["reports"][name] for result in results] for name in results[0]["reports"]}
        each = {name: _curves("All new kinds", seeds) for name, seeds in reports.items()}
        largest = {
            arm: [panel.arms[arm][-1].model_copy(update={"x": name}) for name, panel in each.items()]
            for arm in COMPARED
        }
        panels = [
            each["all new kinds"],
            Panel(title="At the largest N", x_name="", shape="bars", arms=largest),
        ]
        findings = [
            f"{name[:1].upper()}{name[1:]}, N = {reports[name][0]['pool']['size']}: {_standing(panel)}."
            for name, panel in each.items()
        ]
        return {"panels": panels, "findings": [self._cost(), *findings]}


def _curves(title: str, reports: list[dict[str, Any]]) -> Panel:
    rows = (
        (arm, int(n), methods[method])
        for report in reports
        for n, methods in report["best_of_n"].items()
        for method, arm in METHODS.items()
        if method in methods
    )
    return Panel(title=title, x_name="N", shape="lines", arms=by_arm(rows))


def _standing(panel: Panel) -> str:
    return ", ".join(f"{arm if arm.isupper() else arm.lower()} {panel.last(arm)}" for arm in COMPARED)
