"""Other ways to pick wrong answers, on validation problems: `python -m benchmarks.picking`.

It uses the practice problems that `stepmark study active-learning` keeps in STEPMARK_HOME.
"""

import argparse
import os
from pathlib import Path
from statistics import fmean

from rewardmodel import Progress
from rewardmodel.studies import active_learning, efficiency, practice, runner

WRONG = {"strategy": "convincing-wrong"}
VARIANTS = {
    "uniform": {"strategy": "uniform"},
    "80% wrong, as in the paper": WRONG,
    "one of each problem": WRONG | {"picking": {"per_problem": 1}},
    "no repeats": WRONG | {"picking": {"varied": True}},
    "50% wrong": WRONG | {"picking": {"share": 0.5}},
    "50% wrong, no repeats": WRONG | {"picking": {"share": 0.5, "varied": True}},
    "by the lowest step": WRONG | {"reduce": "min"},
    "a selector with 800 free labels": WRONG | {"selector_size": 800},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(parser.parse_args().seeds)
    workspace = Path(os.environ["STEPMARK_HOME"], "workspace", "studies")
    study = runner.Study("active-learning", practice.prepare(workspace, False, Progress()), False)
    with runner.OnThisMachine(2, Progress()) as performer:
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
