"""Several files, the remembered mapping and the splitter, by page, API and command."""

import json
from dataclasses import replace
from io import StringIO

import pytest
from bs4 import BeautifulSoup
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command

from annotation.domain.corpus import corpus
from annotation.models import Annotation, Problem, Solution
from rewardmodel.core.errors import Refusal
from rewardmodel.text.steps import Splitter
from tests.rewardmodel.formats.files import WORK, batch_request, batch_result, saved

# The splitter's first version cuts this after the list, and later ones also within it.
LIST = "1. Add 8 and 2 to get 10.\n2. Add 7 more to get 17.\n3. Check that 17 - 9 = 8.\n\nSo it is 17."
OLD_STEPS = Splitter(version=1).split(LIST).steps


def upload(name, *rows):
    return SimpleUploadedFile(name, "\n".join(map(json.dumps, rows)).encode())


def command(world, *arguments):
    printed = StringIO()
    call_command("import", *map(str, arguments), "--project", world.project.slug, stdout=printed)
    return printed.getvalue()


def added(report):
    return [report[key] for key in ("problems", "solutions", "annotations", "amended", "replaced")]


def test_several_uploads_are_one_import_whose_bad_rows_name_their_files(world):
    files = [upload("a.jsonl", {"problem": "a"}), upload("a.jsonl", {"problem": "b"})]
    files.append(SimpleUploadedFile("c.csv", b"problem,split\nc,exam"))
    url = f"/api/v1/projects/{world.project.slug}/imports/"
    assert world.api(world.admin).client.post(url, {"file": files, "skip_bad_rows": True}).status_code == 202
    [report] = world.run_queued()
    origin = world.project.imports.get()
    assert (origin.name, report["files"], report["problems"]) == ("a.jsonl and 2 more", 3, 2)
    with origin.rejects.open("r") as file:
        assert json.load(file)["import_error"].startswith("c.csv, line 2: `split`")


def test_one_bad_shard_refuses_them_all(world, tmp_path):
    saved(tmp_path / "shards" / "1.jsonl", [{"problem": "a"}])
    saved(tmp_path / "shards" / "2.jsonl", "{")
    with pytest.raises(Refusal, match=r"2\.jsonl"):
        world.load(tmp_path / "shards")
    assert not Problem.objects.exists()


def test_batch_results_join_problems_that_were_imported_before(world):
    world.load([batch_request("r1", "8 + 9?"), {"id": 2, "problem": "9 + 8?", "answer": 17}])
    report = world.load([batch_result("2", WORK), batch_result("r1", WORK)])
    assert [(s.problem.text, s.grade) for s in world.solutions()] == [
        ("9 + 8?", "correct"),
        ("8 + 9?", "undecided"),
    ]
    assert "matched to a stored problem" in report["notes"][0]


def test_the_preview_offers_paths_and_the_next_one_proposes_the_mapping(world):
    client = world.client(world.admin)

    def previewed(*problems):
        files = [upload(f"{p}.jsonl", {"problem": p, "run": {"text": WORK, "gold": 17}}) for p in problems]
        url = client.post(world.url("import"), {"file": files}).url
        world.run_queued()
        page = BeautifulSoup(client.get(url).text, "html.parser")
        return url, page, {label.text: page.find(id=label["for"]) for label in page.select(".mapping label")}

    url, page, fields = previewed("a", "b")
    assert "long text in run.text went unused" in page.text
    chosen = {fields["run.text"]["name"]: "completion", fields["run.gold"]["name"]: "answer"}
    client.post(url, chosen)
    assert world.run_queued()[0]["correct"] == 2

    url, page, fields = previewed("c")
    assert {
        f["name"]: f.select_one("[selected]")["value"] for f in map(fields.get, ["run.text", "run.gold"])
    } == chosen
    client.post(url, {})
    assert added(world.run_queued()[0])[:2] == [1, 0]


def test_a_command_uses_the_last_mapping_only_where_the_file_needs_it(world):
    world.load([{"Task": "a", "score": "high"}], map=["Task=problem", "score=metadata"])
    assert "`task=problem`" in world.load([{"Task": "b", "score": "low"}])["notes"][0]
    assert world.load([{"problem": "c", "Task": "algebra", "completion": "x", "score": 1}])["notes"] == []
    assert sorted(Problem.objects.values_list("text", flat=True)) == ["a", "b", "c"]
    with pytest.raises(Refusal, match="`problem` is missing"):
        world.load([{"Task": "d", "score": "low"}], last_map=False)


@pytest.mark.django_db(transaction=True)
def test_the_splitter_is_chosen_at_import_and_the_preview_shows_its_cut(world, tmp_path):
    files = [
        saved(tmp_path / f"{p}.jsonl", [{"problem": p, "completion": "<think>Hm.</think>a\nb"}]) for p in "pq"
    ]
    options = ["--split-by", "blank-lines", "--rate-thinking"]
    assert "  1. Hm.\n  2. a b\n" in command(world, *files, *options, "--preview")
    command(world, *files, *options)
    assert [solution.steps for solution in world.solutions()] == [["Hm.", "a\nb"]] * 2
    assert "keep their steps" in command(world, *files, "--split-by", "lines")
    world.project.refresh_from_db()
    assert world.project.splitter == Splitter()


@pytest.mark.parametrize("marks", [{"ratings": [1, -1]}, {"step_scores": [0.9, 0.1]}])
def test_ratings_and_scores_for_the_old_cut_keep_the_old_rule(world, marks):
    assert len(OLD_STEPS) == 2 < len(Splitter().split(LIST).steps)
    world.load([{"problem": "p", "completion": LIST, **marks}])
    assert Solution.objects.get().steps == OLD_STEPS


def test_ratings_for_the_new_cut_get_it_when_only_it_fits_or_it_is_chosen(world):
    steps = Splitter().split(LIST).steps
    world.load([{"problem": "p", "completion": LIST, "ratings": [1] * len(steps)}])
    world.load([{"problem": "q", "completion": LIST, "ratings": [1, -1]}], split_by="auto")
    assert [solution.steps for solution in world.solutions()] == [steps, steps]


def test_what_was_stored_with_the_old_cut_adds_nothing_when_it_comes_again(world):
    rows = [{"problem": "p", "completion": LIST}, {"problem": "q", "completion": LIST, "ratings": [1, -1]}]
    world.load(rows)
    for solution in Solution.objects.all():
        corpus.set_steps(solution, replace(world.project.splitter, version=1).split(LIST).steps)
        solution.save()
    report = world.load(rows)
    assert (added(report), Annotation.objects.count()) == ([0] * 5, 1)
    assert "already has everything" in world.project.jobs.latest("pk").idle_reason
