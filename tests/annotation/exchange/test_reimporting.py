"""An import into a project that has some of the same labels, grades or answers already."""

from django.core.management import call_command

from annotation.domain.corpus import corrections
from annotation.domain.exchange import importing
from annotation.domain.labeling import review
from annotation.models import Annotation, Problem
from tests.world import problems, sums, write_rows

FIRST, SECOND, THIRD = ([*[1] * step, -1] for step in range(3))


def first_errors(world, **options):
    return [row["label"] for row in world.export("processbench", **options)]


def notes(report):
    return " ".join(report["notes"])


def test_a_corrected_label_is_added_by_default_and_the_import_offers_to_replace(world):
    world.load(sums(1, ratings=FIRST))
    assert "--replace-labels" in notes(world.load(sums(1, ratings=SECOND)))
    assert (first_errors(world), first_errors(world, resolved=True)) == ([0, 1], [])
    report = world.load(sums(1, ratings=SECOND), replace_labels=True)
    assert (report["annotations"], report["replaced"], first_errors(world, resolved=True)) == (0, 1, [1])
    assert not world.project.jobs.latest("pk").idle_reason


def test_the_jobs_page_leads_to_an_upload_that_replaces_with_the_same_options(world, tmp_path):
    for ratings in (FIRST, SECOND):
        report = world.load(sums(1, ratings=ratings), labels_by="judge")
    browser, url = world.client(world.admin), f"{world.url('import')}?replace={report['import']}"
    assert url in browser.get(world.url("job", world.project.jobs.latest("pk").pk)).text
    with write_rows(tmp_path / "again.jsonl", sums(1, ratings=SECOND)).open("rb") as file:
        browser.post(url, {"file": file})
    options = world.project.jobs.latest("pk").parameters["options"]
    assert (options["labels_by"], options["replace_labels"]) == ("judge", True)


def test_replacing_can_be_repeated_and_undone_and_loses_no_version(world, elsewhere):
    for ratings, added, replaced in ((FIRST, 1, 0), (SECOND, 1, 1), (SECOND, 0, 0), (FIRST, 1, 1)):
        report = world.load(sums(1, ratings=ratings), replace_labels=True)
        assert (report["annotations"], report["replaced"]) == (added, replaced)
        assert first_errors(world) == [len(ratings) - 1]
    assert Annotation.objects.count() == 3
    for project in (world, elsewhere):
        assert project.load(world.export("native"), replace_labels=True)["replaced"] == 0
        assert (first_errors(project), Annotation.objects.of(project.project).count()) == ([0], 3)


def test_only_the_same_labelers_imported_labels_that_the_file_lacks_are_replaced(world, monkeypatch):
    monkeypatch.setattr(importing, "CHUNK", 1)
    world.load(sums(1))
    world.batch()
    world.label(world.labeler, FIRST)
    edited = world.export()[0]
    edited["label"]["total_time"] = 5
    world.load([*sums(1, ratings=FIRST, labeler="bob"), *sums(1, 1, ratings=FIRST, labeler="ann")])
    world.load(sums(1, ratings=FIRST, labeler="ann") + sums(1, ratings=SECOND, labeler="ann"))
    world.load(sums(1, ratings=[0, -1], labeler="ann"), labels_by="judge")
    corrected = sums(1, ratings=THIRD, labeler="ann") + sums(1, ratings=SECOND, labeler="ann")
    assert world.load(corrected, replace_labels=True)["replaced"] == 1
    assert "were made here" in notes(world.load([edited], replace_labels=True))
    assert list(Annotation.objects.filter(superseded=True).values_list("labeler", "first_error")) == [
        ("ann", 0)
    ]


def test_the_page_the_api_and_the_command_can_replace(world, tmp_path):
    world.load(sums(1, ratings=FIRST))
    browser = world.client(world.admin)
    with write_rows(tmp_path / "second.jsonl", sums(1, ratings=SECOND)).open("rb") as file:
        preview = browser.post(world.url("import"), {"file": file}).url
    world.run_queued()
    assert 'name="replace_labels"' in browser.get(preview).text
    browser.post(preview, {"labels_by": "human", "replace_labels": "on"})
    world.run_queued()
    assert first_errors(world) == [1]
    third = write_rows(tmp_path / "third.jsonl", sums(1, ratings=THIRD))
    world.api(world.admin).upload("imports", third, replace_labels="true")
    world.run_queued()
    assert first_errors(world) == [2]
    call_command("import", tmp_path / "second.jsonl", "--replace-labels", project="sums")
    assert first_errors(world) == [1]


def test_a_ruling_outlasts_a_replacement_and_another_projects_ruling(world, elsewhere):
    for project, ratings in ((world, FIRST), (elsewhere, THIRD)):
        project.load(sums(1, ratings=ratings))
        label = Annotation.objects.of(project.project).get()
        review.accept(project.admin, label.solution, label.pk, label.pk)
    for rows in (sums(1, ratings=SECOND), elsewhere.export("native")):
        assert "ruling on their solution holds: 1." in notes(world.load(rows, replace_labels=True))
        assert first_errors(world, resolved=True) == [0]


def test_an_old_files_outcomes_do_not_undo_a_corrected_answer(world):
    world.load(sums(1))
    old = world.export("solutions")
    corrections.set_answer(Problem.objects.get(), "6")
    world.run_queued()
    assert "the file has another reference answer: 1." in notes(world.load(old))
    assert [(s.problem.answer, s.grade) for s in world.solutions()] == [("6", "wrong")]


def test_a_corrected_grade_holds_for_a_stored_solution_and_for_a_new_one_with_its_answer(world):
    world.load(sums(1))
    corrections.set_grade(world.solutions()[0], "wrong")
    report = world.load(sums(1, correct=True) + sums(1, correct=True, steps=["The answer is 5."]))
    assert [(s.grade, s.grade_source) for s in world.solutions()] == [("wrong", "admin")] * 2
    assert "keep an admin's grade, though the file has another: 2." in notes(report)
    assert (report["correct"], report["wrong"]) == (0, 1)


def test_a_grade_that_is_corrected_during_an_import_is_kept(world):
    world.load(sums(1))
    rows = sums(1, correct=False) + sums(1, 1)
    report = world.load_while(rows, lambda: corrections.set_grade(world.solutions()[0], "correct"))
    assert (world.solutions()[0].grade, "keep an admin's grade" in notes(report)) == ("correct", True)


def test_an_answer_that_is_corrected_during_an_import_is_kept_and_grades_its_solutions(world):
    world.load(problems(1))
    rows = [problems(1)[0] | {"level": 5}, *sums(1)]
    report = world.load_while(rows, lambda: corrections.set_answer(Problem.objects.get(), "6"))
    [solution] = world.solutions()
    assert (solution.problem.answer, solution.problem.metadata, solution.grade) == (
        "6",
        {"level": 5},
        "wrong",
    )
    assert "keep their stored answer" in notes(report)


def test_an_import_says_why_it_did_nothing_but_not_if_it_changed_stored_rows(world):
    def idle_reason(rows):
        world.load(rows)
        return world.project.jobs.latest("pk").idle_reason

    text = [{"problem": "p", "completion": "one\ntwo\n\nthree"}]
    assert idle_reason(text) == ""
    assert idle_reason(text) == "The project already has everything in this file."
    assert idle_reason([{"problem": "p", "answer": "3"}]) == ""
    assert idle_reason([text[0] | {"correct": False}]) == ""
    world.configure(split_by="lines")
    assert "their text was split differently: 1." in idle_reason([text[0] | {"ratings": [1, -1]}])
