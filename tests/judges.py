"""Judges for tests: a stand-in that answers as it is told, and verdicts to import."""

import re

from annotation.domain.generation import autolabeling
from annotation.domain.judging import accepting, judges, trials
from rewardmodel.labelers.judge import JudgeSettings
from tests.chat import reply
from tests.world import sums

CLEAN, FIRST, SECOND = [1, 1, 1], [-1], [1, -1]


class Critic:
    """Finds no error, unless `says` has a reply, or one for each vote, for the problem's number."""

    def __init__(self):
        self.says = {}

    def __call__(self, body):
        said = self.says.get(number(body), "First wrong step: none")
        if isinstance(said, tuple):
            return said
        status, answer, headers = reply(*(said if isinstance(said, list) else [said] * body.get("n", 1)))
        answer["usage"]["prompt_tokens"] = 100
        return status, answer, headers


def number(body):
    return int(re.findall(r"What is (\d+)", body["messages"][-1]["content"])[-1])


def add_judge(world, chat, name="critic", **settings):
    asked = JudgeSettings(**{"generator_model": "stand-in", "generator_url": chat.url, **settings})
    return judges.save(world.project, name, asked, None).judge


def run_judge(world, name="critic", **order):
    autolabeling.start(world.researcher, autolabeling.AutolabelSettings(method="judge", judge=name, **order))
    return world.run_queued()[-1]


def import_verdicts(world, by_judge, start=0, **options):
    """`by_judge` has each judge's ratings of the problems from `start` on."""
    rows = [
        row | {"ratings": ratings, "labeler": name}
        for name, verdicts in by_judge.items()
        for row, ratings in zip(sums(len(verdicts), start), verdicts, strict=True)
    ]
    return world.load(rows, labels_by="judge", **options)


def furnish_with_judges(world, chat):
    """A judge with a trial, and accepted verdicts with some left over. Returns the judge and the trial."""
    import_verdicts(world, {"imported": [CLEAN] * 8 + [FIRST] * 3, "other": [CLEAN] * 11}, start=200)
    world.load(sums(4, 200, ratings=CLEAN) + sums(2, 208, ratings=SECOND))
    accepting.accept(world.project, accepting.Bound(max_error=0.1, confidence=0.7), None)
    judge, answer = add_judge(world, chat), chat.answer
    chat.answer = lambda body: reply("Step 2 adds up wrongly.\nFirst wrong step: 2")
    trial = trials.start(world.admin, judge, judges.rubric(judge).settings.but(instruction="Check each sum."))
    world.run_queued()
    chat.answer = answer
    return judge, trial
