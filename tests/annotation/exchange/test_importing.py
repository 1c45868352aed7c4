import pytest

from annotation.domain.exchange import importing
from annotation.domain.jobs import job_queue
from annotation.domain.loop import overview
from annotation.models import Annotation, Problem, Solution
from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress
from rewardmodel.formats.reading import Reader
from tests.world import problems, sums, write_rows


def counts(world):
    status = overview.status(world.project)
    return status.problems, status.solutions, status.annotations


def test_completions_are_split_and_graded(world):
    texts = ["6*7=42\nA: 42", "6*7=48\n#### 48", "I am not sure"]
    world.load([{"problem": "6*7?", "answer": 42, "completions": texts}])
    assert [(s.steps, s.given_answer, s.grade) for s in world.solutions()] == [
        (["6*7=42", "A: 42"], "42", "correct"),
        (["6*7=48", "#### 48"], "48", "wrong"),
        (["I am not sure"], "", "undecided"),
    ]


def test_an_outcome_from_elsewhere_is_left_alone(world):
    world.load(sums(1, correct=False))
    assert [(s.grade, s.grade_source) for s in world.solutions()] == [("wrong", "imported")]


@pytest.mark.parametrize("chunk", [1, 400])
def test_identical_rows_are_separate_samples_and_the_same_file_again_adds_nothing(world, monkeypatch, chunk):
    monkeypatch.setattr(importing, "CHUNK", chunk)
    rows = sums(1, ratings=[1, -1]) * 3 + sums(1, 5)
    world.load(rows)
    assert counts(world) == (2, 4, 3)
    first = world.solutions()[0]
    assert [s.duplicate_of_id for s in world.solutions()] == [None, first.pk, first.pk, None]
    assert first.annotations.count() == 3
    world.load(rows)
    assert counts(world) == (2, 4, 3)
    world.load(rows + rows[:1])
    assert counts(world) == (2, 5, 4)


def test_a_new_splitter_does_not_make_an_old_file_new(world):
    rows = [{"problem": "p", "completion": "one\ntwo\n\nthree"}]
    world.load(rows)
    world.configure(split_by="lines")
    assert world.load(rows)["solutions"] == 0


def test_a_bad_line_stores_nothing_and_the_mended_file_stores_each_row_once(world, tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text('{"problem": "a"}\n{"problem": "b}\n{"problem": "c"}\n')
    with pytest.raises(Refusal, match="line 2"):
        world.load(path)
    assert not Problem.objects.exists()
    assert "line 2" in world.project.jobs.get().error
    path.write_text(path.read_text().replace("b}", 'b"}'))
    world.load(path)
    assert counts(world) == (3, 0, 0)


def test_an_import_that_dies_midway_shows_nothing_and_is_swept(world, tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "CHUNK", 2)
    path = write_rows(tmp_path / "rows.jsonl", sums(5, ratings=[-1], score=1) * 2)
    job = world.start("import")

    class Killed(Progress):
        def advance(self, stage, done=0, total=0):
            if stage == "Grading and storing" and done > 6:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        importing.import_entries(job_queue.Attempt(job, Killed()), Reader(path), "rows")
    assert Solution.objects.count() > 5
    assert counts(world) == (0, 0, 0)
    assert world.export() == world.export("solutions") == []

    job_queue.cancel(job)
    world.load(path)
    assert counts(world) == (5, 10, 10) == tuple(t.objects.count() for t in (Problem, Solution, Annotation))


def test_problems_are_dealt_80_10_10_and_the_same_in_every_project(world, elsewhere):
    rows = [{"problem": f"Problem {i}"} for i in range(2000)]
    world.load(rows, split="")
    elsewhere.load(rows[::-1], split="")
    ours, theirs = (
        dict(Problem.objects.of(w.project).values_list("text", "split")) for w in (world, elsewhere)
    )
    assert ours == theirs
    shares = {split: count / 2000 for split, count in overview.status(world.project).splits.items()}
    assert shares == pytest.approx({"train": 0.8, "validation": 0.1, "test": 0.1}, abs=0.025)


def test_a_problem_keeps_its_split_and_answer_and_the_import_says_so(world):
    world.load(sums(1), split="test")
    report = world.load(sums(1, answer="99"), split="train")
    problem = Problem.objects.get()
    assert (problem.split, problem.answer) == ("test", "5")
    assert len(report["notes"]) == 2


def test_one_problem_in_two_splits_is_refused(world):
    with pytest.raises(Refusal, match="line 2: an earlier row puts this problem in train"):
        world.load([{"problem": "p", "split": "train"}, {"problem": "p", "split": "test"}], split="")


def test_an_answer_that_comes_later_grades_the_solutions_that_waited(world):
    world.load([{"problem": "6*7?", "completion": "A: 48"}])
    assert world.solutions()[0].grade == "undecided"
    world.load([{"problem": "6*7?", "answer": "42"}])
    assert world.solutions()[0].grade == "wrong"


def test_text_that_postgresql_cannot_hold_is_imported(world):
    world.load([{"problem": "a\x00b", "steps": ["\ud800"], "extra": {"k": "\x00\ud800", "n": float("nan")}}])
    [solution] = world.solutions()
    assert (solution.problem.text, solution.steps) == ("a\ufffdb", ["\ufffd"])
    assert solution.metadata["extra"]["k"] == "\x00\ud800"


@pytest.mark.parametrize(
    ("rated", "thinking", "steps"), [(False, "Hm. A: 1", ["A: 2"]), (True, "", ["Hm. A: 1", "A: 2"])]
)
def test_thinking_is_rated_or_only_shown_and_never_graded(world, rated, thinking, steps):
    world.configure(rate_thinking=rated)
    world.load([{"problem": "p", "answer": "2", "completion": "<think>Hm. A: 1</think>A: 2"}])
    [solution] = world.solutions()
    assert (solution.thinking, solution.steps, solution.grade) == (thinking, steps, "correct")


def test_outcomes_scores_and_metadata_that_come_later_reach_the_stored_rows(world):
    world.load(sums(1))
    later = [*sums(1, correct=False, step_scores=[0.5, 1, 1]), *({**row, "level": 5} for row in problems(1))]
    assert world.load(later)["solutions"] == 0
    [row] = world.export("solutions", source="all")
    assert (row["correct"], row["score"], Problem.objects.get().metadata) == (False, 0.5, {"level": 5})
    assert "do not get the file's scores" in world.load(sums(1, score=9))["notes"][0]


def test_the_same_ratings_from_another_labeler_are_another_label(world):
    added = [world.load(sums(1, ratings=[-1], labeler=name))["annotations"] for name in ("ann", "bob", "bob")]
    assert (added, len(world.export(labeler="bob"))) == ([1, 1, 0], 1)
    assert ("bob" in world.exported(), world.load(world.export())["annotations"]) == (False, 0)


def test_metadata_never_comes_back_as_a_label(world, elsewhere):
    world.load([{"problem": "p", "completion": "a\nb", "label": 1}])
    assert elsewhere.load(world.export("solutions"))["annotations"] == 0
    assert elsewhere.solutions()[0].metadata == {"kept_label": 1}
