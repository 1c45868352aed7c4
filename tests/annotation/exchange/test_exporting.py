import json
import re

import pytest
from django.utils import timezone

from annotation.domain.people import team
from annotation.models import Annotation, Lease
from rewardmodel.core.errors import Refusal
from tests.needs import shared_data
from tests.world import sums


def shape(value):
    """The keys in order, all the way down."""
    if isinstance(value, dict):
        return [(key, shape(inner)) for key, inner in value.items()]
    return shape(value[0]) if isinstance(value, list) and value else None


@pytest.mark.parametrize("name", ["phase1.jsonl", "phase2.jsonl"])
def test_published_records_come_back_byte_for_byte(world, name):
    path = shared_data(f"prm800k/{name}")
    world.load(path)
    world.load(path)
    assert world.exported().encode() == path.read_bytes()


@pytest.mark.parametrize(("name", "mode"), [("phase1.jsonl", "phase-1"), ("phase2.jsonl", "phase-2")])
def test_labels_made_here_have_the_published_shape(world, name, mode):
    published = json.loads(shared_data(f"prm800k/{name}").read_text().splitlines()[0])
    world.load(sums(1))
    world.batch(mode=mode)
    world.label(world.labeler)
    assert shape(world.export()[0]) == shape(published)


def test_a_record_names_its_labeler_only_by_pseudonym(world):
    world.load(sums(1))
    world.batch()
    world.label(world.labeler, [1, -1], total_time=1234, comment="mine")
    [record] = world.export()
    assert record["labeler"] == str(world.labeler.user.pseudonym)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}", record["timestamp"])
    assert (record["generation"], record["question"]["pre_generated_answer"]) == (1, "5")
    assert record["label"] == {
        "steps": [
            {
                "completions": [{"text": "$0 + 2 = 2$", "rating": 1, "flagged": None}],
                "human_completion": None,
                "chosen_completion": 0,
            },
            {
                "completions": [{"text": "$2 + 3 = 5$", "rating": -1, "flagged": None}],
                "human_completion": None,
                "chosen_completion": None,
            },
        ],
        "total_time": 1234,
        "finish_reason": "found_error",
    }
    assert world.labeler.user.username not in json.dumps(record)


def test_our_own_exports_add_nothing_here_and_arrive_whole_elsewhere(world, elsewhere):
    world.load([*sums(2, id=7, level="easy"), *sums(1, 5, ratings=[1, -1], step_scores=[0.5, 0.5, 1])])
    world.load([{"problem": "p", "completion": "one\ntwo", "generator": "g"}], split="test")
    world.batch()
    world.label(world.labeler)
    for format in ("solutions", "prm800k"):
        rows = world.export(format)
        report = world.load(rows, split="")
        assert (report["solutions"], report["annotations"]) == (0, 0)
        elsewhere.load(rows, split="")
        assert elsewhere.export(format) == rows


def test_simulated_labels_stay_simulated_in_another_project(world, elsewhere):
    world.load(sums(1, ratings=[1, -1]))
    Annotation.objects.update(source="simulated")
    elsewhere.load(world.export(source="all"))
    assert (len(elsewhere.export()), len(elsewhere.export(source="simulated"))) == (0, 1)


def test_a_solutions_row(world):
    world.load([{"problem": "p", "steps": ["a", "b"], "id": "x1", "step_scores": [0.5, 0.5], "level": 3}])
    assert world.export("solutions") == [
        {
            "problem": "p",
            "answer": None,
            "steps": ["a", "b"],
            "given_answer": None,
            "correct": None,
            "split": "train",
            "id": "x1",
            "step_scores": [0.5, 0.5],
            "score": 0.25,
            "level": 3,
        }
    ]


def test_filters_narrow_an_export(world):
    world.load(sums(2))
    world.load(sums(1, 5, ratings=[1]), split="test")
    world.make_gold(1, "hidden")
    world.gold_is_next(world.labeler)
    world.batch(2)
    while isinstance(world.take(world.labeler), Lease):
        world.label(world.labeler)
    [old] = world.export(split="test")
    world.load([old | {"labeler": "ada", "timestamp": "2022-07-30T23:59:59", "generation": 6}])
    today, name = timezone.localdate(), world.labeler.user.username
    for options, count in (
        ({}, 5),
        ({"split": "test"}, 2),
        ({"generation": 1}, 3),
        ({"labeler": name}, 3),
        ({"labeler": str(world.labeler.user.pseudonym), "without_quality_control": True}, 2),
        ({"labeler": "ada"}, 1),
        ({"labeler": world.teammate.user.username}, 0),
        ({"since": "2022-07-30", "until": "2022-07-30"}, 1),
        ({"since": "2022-07-31", "until": today}, 4),
        ({"without_unfinished": True}, 3),
        ({"resolved": True}, 2),
    ):
        assert len(world.export(**options)) == count, options
    assert [
        len(world.export("solutions", **only)) for only in ({}, {"split": "test"}, {"generation": 6})
    ] == [4, 1, 1]
    with pytest.raises(Refusal, match="no labeler 'nobody'"):
        world.export(labeler="nobody")


def test_a_large_export_begins_before_it_has_read_everything(world, django_assert_max_num_queries):
    world.configure(grades_answers=False)
    world.load(sums(1100, ratings=[-1]))
    blocks = iter(world.client(world.admin).get(world.url("export"), {"format": "prm800k"}).streaming_content)
    with django_assert_max_num_queries(2):
        first = next(blocks)
    assert (first.count(b"\n"), b"".join(blocks).count(b"\n")) == (200, 900)


def test_simulated_labels_leave_only_on_request_and_say_what_they_are(world):
    world.load(sums(1, ratings=[-1]))
    Annotation.objects.update(source="simulated")
    assert world.export() == []
    assert [record["labeler"] for record in world.export(source="all")] == ["simulated"]


def test_excluding_a_labeler_is_reversible(world):
    world.load(sums(2))
    world.batch()
    world.label(world.labeler)
    world.label(world.teammate)
    team.exclude_labels(world.labeler, True)
    assert [record["labeler"] for record in world.export()] == [str(world.teammate.user.pseudonym)]
    assert len(world.training_data()) == 1
    team.exclude_labels(world.labeler, False)
    assert len(world.export()) == len(world.training_data()) == 2


def test_the_download_streams_only_this_projects_records(world, elsewhere):
    world.load(sums(2, ratings=[-1]))
    elsewhere.load(sums(3, ratings=[-1]))
    response = world.client(world.admin).get(world.url("export"), {"format": "prm800k"})
    assert response["Content-Disposition"] == 'attachment; filename="sums-prm800k.jsonl"'
    assert len(b"".join(response.streaming_content).splitlines()) == 2
