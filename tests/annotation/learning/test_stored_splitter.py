"""A stored model cuts raw text as it did when it was trained."""

import json
from pathlib import Path

from annotation.domain.learning import score_sources
from rewardmodel.network.scoring import Scorer
from tests.world import sums

PAIR = ("p", "1. One.\n2. Two.\n\nEnd.")


def test_a_model_stored_without_a_version_keeps_the_first_cut(world):
    world.load(sums(2, ratings=[1, -1]))
    model = world.train()

    def step_counts():
        scorers = Scorer(model.location), score_sources.of(model).load()
        return [len(scorer.score([PAIR])[0].steps) for scorer in scorers]

    assert step_counts() == [3, 3]
    path = Path(model.location) / "config.json"
    config = json.loads(path.read_text())
    del config["stepmark"]["splitter"]["version"]
    path.write_text(json.dumps(config))
    assert step_counts() == [2, 2]
