import re

from annotation.domain.exchange import importing
from rewardmodel.text.token_limits import Overlong
from tests.world import sums, write_rows

LONG = {"problem": "Count.", "steps": ["One.", "Two.", "9 " * 1500, "Four."], "ratings": [1, 1, 1, -1]}
NOTE = "Solutions over the token limit of 2,048: about 1. "


def test_the_preview_the_import_and_retrain_count_them_and_propose_a_limit(world):
    rows = [LONG, *sums(2)]
    path = write_rows(world.folder / "long.jsonl", rows)
    request = importing.parameters(path.name, importing.Options(), str(path))
    [note] = world.run("preview-import", **request.model_dump(mode="json"))["notes"]
    assert note.startswith(NOTE)
    assert "A token limit of 4,096 would fit them" in note
    report = world.load(rows)
    assert (report["notes"], report["too_long"], report["fitting_token_limit"]) == ([note], 1, 4096)
    assert note in world.client(world.researcher).get(world.url("train")).text
    assert world.load(sums(1, 5))["notes"] == []


def test_a_long_label_teaches_the_steps_that_fit_and_the_proposed_limit_fits_all(world):
    world.load([LONG | {"steps": ["One.", "Two.", "9 " * 100, "Four."]}])
    model = world.train(max_tokens=50)
    assert (model.metrics["train_labels"], model.metrics["lost_labels"]) == (2, 2)
    [limit] = re.findall(r"Raise the token limit to ([\d,]+), which fits every label", model.job.log)
    assert world.train(max_tokens=int(limit.replace(",", ""))).metrics["lost_labels"] == 0


def test_one_very_long_solution_does_not_hide_a_limit_that_fits_the_rest():
    found = Overlong()
    for digits in (100, 3000, 5000, 20_000):
        found.add("Count.", ["9" * digits])
    assert "about 3." in found.sentence()
    assert "A token limit of 22,528 would fit them, and 8,192 all but about 1," in found.sentence()
