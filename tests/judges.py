"""Judges for tests: a stand-in that answers as it is told, and verdicts to import."""

import re

from annotation.domain.generation import autolabeling
from annotation.domain.judging import judges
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
