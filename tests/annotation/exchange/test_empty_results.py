"""An export that has nothing to write, and an import that has nothing to add, say why."""

import json

import pytest
from django.core.management import call_command

from annotation.domain.exchange import releases
from rewardmodel.core.errors import Refusal
from tests.world import problems, sums

LABELLED = sums(2, ratings=[-1])


@pytest.mark.parametrize(
    ("rows", "query", "reason"),
    [
        (problems(1), {}, "The project has no labels yet."),
        (problems(1), {"format": "solutions"}, "The project has no solutions yet."),
        (sums(1), {"format": "solutions", "split": "test"}, "no solutions in the test split"),
        (sums(1), {"format": "native", "split": "test"}, "no problems in the test split"),
        (LABELLED, {"split": "test", "since": "2020-01-01"}, "'Split: test' leaves none of the 2 labels."),
        (LABELLED, {"source": "model"}, "2 labels was made by machines. They were made by people."),
        (LABELLED, {"format": "solutions", "generation": 3}, "'Batch: 3' leaves none"),
        (
            LABELLED + sums(1, 5, ratings=[1]),
            {"without_unfinished": True, "split": "train", "until": "2020-01-01"},
            "'Made on or before: 2020-01-01' leaves none of the 3 labels.",
        ),
        (sums(1, ratings=[-1]) + sums(1, ratings=[1, -1]), {"resolved": True}, "'One resolved label a"),
        (sums(1, ratings=[1]), {"format": "processbench"}, "the processbench format has no row for"),
    ],
)
def test_the_api_sends_the_empty_file_with_the_reason(world, rows, query, reason):
    world.load(rows)
    response = world.api(world.admin).get("export", **query)
    assert (response.status_code, response.getvalue()) == (200, b"")
    assert reason in response["Stepmark-Notice"]


def test_an_export_with_rows_has_a_notice_only_if_the_labels_asked_for_are_missing(world):
    world.load(LABELLED)
    api = world.api(world.admin)
    whole = api.get("export", format="native")
    assert ("Stepmark-Notice" in whole, len(whole.getvalue().splitlines())) == (False, 6)
    response = api.get("export", format="native", generation=3)
    assert "'Batch: 3'" in response["Stepmark-Notice"]
    assert len(response.getvalue().splitlines()) == 4


def test_the_page_says_why_and_still_offers_the_file(world):
    world.load(LABELLED)
    browser, url = world.client(world.admin), world.url("export")
    assert 'name="explain"' in browser.get(url).text
    page = browser.get(url, {"format": "trl", "split": "test", "explain": ""}).text
    assert "leaves none of the 2 labels" in page
    assert 'href="?format=trl&amp;split=test"' in page
    assert not world.project.events.filter(kind="export").exists()
    assert browser.get(url, {"format": "trl", "split": "test"}).getvalue() == b""
    assert browser.get(url, {"format": "trl", "explain": ""}).getvalue().count(b"\n") == 2
    with pytest.raises(Refusal, match=r"would be empty\. The filter 'Split: test'"):
        releases.start(world.admin, "v1", releases.Options(split="test"))


def test_the_command_says_why_and_writes_the_empty_file(world, tmp_path, capsys):
    path = tmp_path / "labels.jsonl"
    call_command("export", "-o", path, "--json", project="sums")
    result = json.loads(capsys.readouterr().out)
    assert (path.read_text(), result["records"], result["notice"]) == (
        "",
        0,
        "The project has no labels yet.",
    )
    call_command("export", "-o", path, project="sums")
    assert "no labels yet" in capsys.readouterr().out
    call_command("export", project="sums")
    assert capsys.readouterr() == ("", "stepmark: The project has no labels yet.\n")
