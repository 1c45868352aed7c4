"""What goes out comes back, and other tools can read it."""

import csv
import io
import json
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from annotation.domain.core import projects
from annotation.domain.labeling import review, submitting
from annotation.models import Annotation
from rewardmodel.core.errors import Refusal
from tests.needs import shared_data
from tests.world import sums


def in_order(values):
    return st.tuples(*values.values()).map(lambda drawn: dict(zip(values, drawn, strict=True)))


TEXT = st.text(st.sampled_from('a1 \n\t"\\$π\u2028😀\x00\ud800'), max_size=5)
RATING = st.sampled_from([None, -1, 0, 1])
FLAG = st.sampled_from([None, False, True])
COMPLETION = in_order({"text": TEXT, "rating": RATING, "flagged": FLAG})
OWN = {"text": TEXT, "rating": st.none(), "source": st.just("human"), "flagged": FLAG}
WRITTEN = in_order(OWN) | in_order(OWN | {"corrected_rating": RATING})


@st.composite
def steps(draw):
    completions = draw(st.none() | st.lists(COMPLETION, max_size=3))
    chosen = draw(st.sampled_from([None, *range(len(completions or ()))]))
    return {
        "completions": completions,
        "human_completion": draw(st.none() | WRITTEN),
        "chosen_completion": chosen,
    }


PROBLEM = st.sampled_from(["p", " p ", "q\x00"])
PHASE_1 = in_order({"problem": PROBLEM, "ground_truth_answer": st.sampled_from([None, "1", "2"])})
PHASE_2 = in_order(
    {
        "problem": PROBLEM,
        "ground_truth_solution": st.none() | TEXT,
        "ground_truth_answer": st.sampled_from([None, "1"]),
        "pre_generated_steps": st.lists(TEXT, max_size=3),
        "pre_generated_answer": st.sampled_from([None, "1"]),
        "pre_generated_verifier_score": st.none() | st.floats(0, 1),
    }
)
LABEL = {
    "steps": st.lists(steps(), max_size=3),
    "total_time": st.integers(0, 10**12),
    "finish_reason": st.sampled_from(["solution", "found_error", "give_up", "bad_problem"]),
}
RECORD = {
    "labeler": st.uuids().map(str),
    "timestamp": st.datetimes().map(lambda moment: moment.isoformat()),
    "generation": st.none() | st.integers(-1, 9),
    "is_quality_control_question": st.booleans(),
    "is_initial_screening_question": st.booleans(),
    "question": PHASE_1 | PHASE_2,
    "label": in_order(LABEL),
}
NAMES = count()


@pytest.mark.slow
@settings(
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(in_order(RECORD), min_size=1, max_size=5), st.integers(0, 2))
def test_any_prm800k_file_comes_back_byte_for_byte_also_by_way_of_the_native_format(world, records, repeats):
    records += records[:repeats]
    text = "".join(json.dumps(record) + "\n" for record in records)
    for _ in ("prm800k", "native"):
        world.project = projects.find_or_create(f"Round {next(NAMES)}")[0]
        world.load(records)
        assert world.load(records)["annotations"] == 0
        assert world.exported() == text
        records = world.export("native")


def busy(world):
    """A project with some of everything that the native format holds."""
    world.load([{"problem": "No solution yet", "id": 7, "solution": "Add.", "tags": ["a"]}], split="test")
    world.load(
        [{"problem": "p", "completion": "<think>Hm.</think>a\nb", "id": "x", "generator": "g"}], "validation"
    )
    world.load(sums(1, 5, ratings=[1, 0, -1], step_probabilities=[[0.1, 0.2, 0.7]] * 3, correct=False) * 2)
    world.load(sums(1, 6, ratings=[-1]), labels_by="judge")
    world.make_gold(1, "hidden", [1])
    world.configure(gold_percent=0)
    world.load(sums(1, level=3))
    world.batch(mode="every-step", overlap=2, strategy="uniform", within={"q": "What is 0"})
    first = world.label(world.labeler, [1, 1, 1])
    submitting.correct(
        first.lease, {"steps": [{"ratings": [-1], "note": "=Why?"}, *[{"ratings": [1]}] * 2], "comment": "c"}
    )
    second = world.label(world.teammate, [1, 1, 1])
    review.accept(world.admin, second.solution, second.pk, second.pk, "It is sound.")
    world.batch(mode="phase-1", strategy="uniform")
    world.label(world.labeler, steps=[{"ratings": [-1], "written": "A: 11"}])
    world.run_queued()


def test_the_native_format_loses_nothing(world, elsewhere):
    busy(world)
    rows = world.export("native")
    report = world.load(rows, split="")
    assert (report["problems"], report["solutions"], report["annotations"]) == (0, 0, 0)
    elsewhere.load(rows, split="")
    assert elsewhere.export("native") == rows
    for format in ("prm800k", "solutions", "csv"):
        assert elsewhere.exported(format) == world.exported(format)
    assert elsewhere.training_data() == world.training_data()
    corrected = Annotation.objects.get(project=elsewhere.project, comment="c")
    assert (corrected.mode, corrected.notes, corrected.standing) == (
        "every-step",
        {"0": "=Why?"},
        "set-aside",
    )
    assert (elsewhere.project.gold.get().first_errors, corrected.solution.reviews.get().note) == (
        [1],
        "It is sound.",
    )


@pytest.mark.parametrize("format", ["trl", "math-shepherd", "processbench"])
def test_another_tools_format_imports_again(world, elsewhere, format):
    world.load(sums(1, ratings=[1, 0, -1], id="a") + sums(1, 1, ratings=[1, 1, 1], id="b"))
    elsewhere.load(world.export(format))
    assert elsewhere.export(format) == world.export(format)
    assert [item.ratings for item in elsewhere.training_data()] == [(1, 1, -1), (1, 1, 1)]


def test_processbench_rows_come_back_as_published(world):
    published = json.loads(shared_data("processbench/gsm8k.json").read_text())[190:220]
    world.load(published)
    assert world.export("processbench") == published


def test_neutral_is_true_unless_told_otherwise(world):
    world.load([{"problem": "p", "steps": list("abcde"), "ratings": [1, 0, -1]}])
    assert world.export("trl") == [{"prompt": "p", "completions": list("abc"), "labels": [True, True, False]}]
    assert world.export("trl", neutral="negative")[0]["labels"] == [True, False, False]
    assert world.export("math-shepherd", neutral="negative") == [
        {
            "input": "p Step 1: a ки\nStep 2: b ки\nStep 3: c ки",
            "label": "p Step 1: a +\nStep 2: b -\nStep 3: c -",
        }
    ]


def test_text_in_csv_is_never_a_formula_and_ratings_stay_numbers(world):
    assert world.exported("csv") == ""
    world.load([{"problem": "=1+1", "answer": "-2", "id": "@a", "steps": ["+b", " =c"], "ratings": [0, -1]}])
    rows = list(csv.DictReader(io.StringIO(world.exported("csv").removeprefix("\ufeff"))))
    assert [[row[key] for key in ("problem", "answer", "id", "step", "text", "rating")] for row in rows] == [
        ["'=1+1", "'-2", "'@a", "1", "'+b", "0"],
        ["'=1+1", "'-2", "'@a", "2", "' =c", "-1"],
    ]
    (world.folder / "steps.csv").write_text(world.exported("csv"))
    with pytest.raises(Refusal, match="Use the native format"):
        world.load(world.folder / "steps.csv")


def test_the_datasets_library_opens_every_export(world, load_dataset):
    busy(world)
    for name in ("phase1.jsonl", "phase2.jsonl"):
        world.load(list(map(json.loads, shared_data(f"prm800k/{name}").read_text().splitlines()[:7])))
    for format in ("prm800k", "solutions", "trl", "processbench", "math-shepherd", "native", "csv"):
        path, text = world.folder / format, world.exported(format)
        path.write_text(text, encoding="utf-8", newline="")
        loaded = load_dataset("csv" if format == "csv" else "json", data_files=str(path))["train"]
        rows = list(csv.reader(io.StringIO(text)))[1:] if format == "csv" else text.splitlines()
        assert len(loaded) == len(rows) > 5, format
