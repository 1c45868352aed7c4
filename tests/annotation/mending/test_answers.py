import json
from importlib import import_module

import pytest
from django.apps import apps
from django.core.files.base import ContentFile

from annotation.models import CorrectedAnswer, Problem
from rewardmodel.core.errors import Refusal
from tests.world import sums


@pytest.fixture
def records(world, elsewhere):
    """Two imported PRM800K records, as text."""
    elsewhere.load(sums(2, ratings=[1, -1]))
    world.load(elsewhere.export())
    return elsewhere.exported().splitlines(keepends=True)


def answers(world):
    return list(Problem.objects.of(world.project).order_by("pk").values_list("answer", flat=True))


def from_file(world, text, name="answers.csv"):
    (path := world.folder / name).write_bytes(text.encode())
    return world.run("correct-answers", name=name, path=str(path))


def test_a_corrected_answer_reaches_imported_records_and_the_rest_keep_their_bytes(world, records, logged):
    problem, client = world.solutions()[0].problem, world.client(world.admin)
    page = client.post(world.url("correct-answer", problem.pk), {"answer": " 6 "}, follow=True)
    assert "came as <code>5</code>" in page.text
    changed = records[0].replace('"ground_truth_answer": "5"', '"ground_truth_answer": "6"')
    assert changed != records[0]
    assert world.exported() == changed + records[1]
    assert logged("correction") == [f"Corrected the answer: problem {problem.pk} from “5” to “6”."]

    assert world.api(world.admin).post(f"problems/{problem.pk}/answer", answer=5).json()["changed"]
    assert world.exported() == "".join(records)


def test_records_that_differ_from_an_uncorrected_answer_leave_as_they_came(world, records):
    other = json.loads(records[0]) | {"timestamp": "2020-01-01T00:00:00.000001"}
    other["question"]["ground_truth_answer"] = "five"
    screening = json.loads(records[1]) | {
        "is_initial_screening_question": True,
        "timestamp": None,
        "labeler": "x",
    }
    screening["question"]["ground_truth_answer"] = None
    world.load([other | {"labeler": "x"}, screening])
    from_file(world, "problem,answer\nWhat is 1 + 2 + 3?,7\n")
    assert [r["question"]["ground_truth_answer"] for r in world.export()] == ["5", "7", "five", None]


def test_an_upgrade_finds_the_answers_that_were_corrected_before_it(world, records):
    Problem.objects.filter(project=world.project, answer="5").update(answer="50")
    import_module("annotation.migrations.0016_find_corrected_answers").find_corrections(apps, None)
    assert CorrectedAnswer.objects.get().original == "5"
    assert [r["question"]["ground_truth_answer"] for r in world.export()] == ["50", "6"]


def test_a_file_is_shown_before_it_is_applied(world):
    world.load(sums(3))
    client, text = (
        world.client(world.admin),
        "Problem;Answer\nWhat is 0 + 2 + 3?;4\nWhat is 1 + 2 + 3?;6\nWho?;1\n",
    )
    job = client.post(world.url("answers"), {"file": ContentFile(text, "a.csv")}).url
    world.run_queued()
    page = client.get(job)
    assert "1 answer would change, and 1 is the same already" in page.text
    assert "no such problem: 1 (line 4" in page.text
    assert answers(world) == ["5", "6", "7"]

    apply = world.url("apply-answers", page.context["job"].pk)
    assert client.post(apply).url == client.post(apply).url
    world.run_queued()
    assert [(s.problem.answer, s.grade) for s in world.solutions()] == [
        ("4", "wrong"),
        ("6", "correct"),
        ("7", "correct"),
    ]


def test_problems_go_by_number_or_by_text_with_any_line_ends(world, elsewhere):
    world.load([{"problem": "Add:\n1 + 1", "answer": "3"}, {"problem": "Why?", "answer": "So."}])
    elsewhere.load(sums(1))
    first, second, foreign = Problem.objects.order_by("pk").values_list("pk", flat=True)
    result = from_file(world, f"Number,Answer\n{first}.0,4\n{second},\n{foreign},9\n")
    assert (answers(world), answers(elsewhere), result["unknown"]) == (["4", "So."], ["5"], 1)
    from_file(world, 'problem,answer\r\n"Add:\r\n1 + 1",2\r\n')
    assert answers(world) == ["2", "So."]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "problem,answer\nWhat is 0 + 2 + 3?,1\nWhat is 0 + 2 + 3?,2\n",
            "two answers, on line 2 and on line 3",
        ),
        ("problem,answer\nWho?,1\n", "no answer to any of the project's problems"),
        ("problem,right\nWhat is 0 + 2 + 3?,1\n", "Each row needs `answer`"),
        ("which,answer\n1,1\n", "`problem` or .* `number`"),
        (f"problem,answer\nWhat is 0 + 2 + 3?,{'1' * 2001}\n", "limit"),
    ],
    ids=["twice", "unknown", "no answers", "no problems", "too long"],
)
def test_a_file_that_cannot_be_used_changes_nothing(world, text, cause):
    world.load(sums(1))
    with pytest.raises(Refusal, match=cause):
        from_file(world, text)
    assert answers(world) == ["5"]
