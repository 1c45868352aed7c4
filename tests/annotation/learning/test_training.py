import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import load_command_class

from annotation.domain.core.errors import Conflict
from annotation.domain.jobs import job_queue
from annotation.domain.labeling.batch_settings import BatchPlan
from annotation.domain.learning import snapshots, training
from annotation.domain.loop import retraining
from annotation.models import Job, ModelVersion, Snapshot
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Kind, Split
from tests.needs import shared_data
from tests.world import sums

QUICKLY = training.Recipe(base_model="tiny", epochs=1)


def retrain(world, settings=QUICKLY):
    retraining.start(world.project, settings, BatchPlan(size=3), None)
    return world.run_queued()[0]


def test_only_train_problems_are_learned_and_test_problems_never_enter_a_snapshot(world):
    for i, split in enumerate(Split):
        world.load(sums(1, i, ratings=[1, -1]), split=split)
    world.load(sums(1, 5, ratings=[1]))
    assert [t.problem for t in world.training_data()] == ["What is 0 + 2 + 3?"]
    assert [t.problem for t in world.training_data(Split.VALIDATION)] == ["What is 1 + 2 + 3?"]
    assert Snapshot.objects.first().counts["left_out"] == {"unfinished": 1, "on test problems": 1}


def test_a_snapshot_stays_as_it_was_and_is_named_by_its_content(world):
    world.load(sums(1, ratings=[-1]))
    before = world.training_data()
    world.training_data()
    world.load(sums(1, 1, ratings=[-1]))
    world.training_data()
    first, same, later = Snapshot.objects.order_by("pk")
    assert first.sha256 == same.sha256 != later.sha256
    assert snapshots.read(first)[Split.TRAIN] == before


def test_every_rated_candidate_of_a_finished_phase_1_record_is_learned(world):
    world.load(shared_data("prm800k/phase1.jsonl"))
    learned = {
        (t.problem, *t.steps[: a.position], a.text) for t in world.training_data() for a in t.alternatives
    }
    assert len(learned) > 1500
    assert snapshots.Supervision(world.project).left_out() == {"unfinished": 10}


def test_no_usable_labels_is_a_refusal_and_not_a_model(world):
    world.load(sums(2, ratings=[1]))
    page = world.client(world.researcher).post(world.url("train"), {"base_model": "tiny", "size": 5})
    assert "no usable labels" in page.text
    assert "2 unfinished" in page.text
    assert not world.project.jobs.filter(kind="retrain").exists()


def test_a_retrain_trains_scores_the_pool_and_opens_the_batch_that_its_model_picks(world):
    world.load(sums(2, ratings=[1, -1]) + sums(2, 2, ratings=[1, 1, 1]) + sums(6, 4, correct=False))
    result = retrain(world)
    model = world.project.promoted_model
    assert (model.pk, model.snapshot.counts["train"]) == (result["model"], 4)
    assert (model.path / "model.safetensors").is_file()
    batch = world.project.batches.get()
    assert (batch.selector, batch.strategy) == (model, "convincing-wrong")
    top = model.scores.filter(solution__annotations=None).order_by("-score")[:3]
    assert [task.solution_id for task in batch.tasks.order_by("rank")] == [score.solution_id for score in top]
    assert world.run("score")["scored"] == 0
    assert all(len(row["step_scores"]) == 3 for row in world.export("solutions"))


def test_an_empty_pool_still_gives_a_model_and_an_earlier_one_can_come_back(world):
    world.load(sums(2, ratings=[1, -1]))
    first, second = retrain(world), retrain(world)
    assert ("generation" in second, world.project.promoted_model_id) == (False, second["model"])
    world.client(world.researcher).post(world.url("promote", first["model"]))
    world.project.refresh_from_db()
    assert world.project.promoted_model_id == first["model"]


def test_a_second_attempt_does_not_train_or_pick_again(world):
    world.load(sums(2, ratings=[1, -1]) + sums(9, 2))
    result = retrain(world)
    world.project.jobs.filter(kind="retrain").update(state=Job.State.QUEUED)
    assert world.run_queued() == [result]
    assert (ModelVersion.objects.count(), world.project.batches.count()) == (1, 1)


@pytest.mark.parametrize(
    ("settings", "advice"),
    [({"base_model": "/no/such/model"}, "Check its name"), ({"learning_rate": 1e30}, "lower learning rate")],
)
def test_a_failed_training_leaves_the_promoted_model_and_no_folder(world, settings, advice):
    world.load(sums(2, ratings=[1, -1]))
    model = ModelVersion.objects.get(pk=retrain(world)["model"])
    folders = set(model.path.parent.iterdir())
    with pytest.raises(Refusal, match=advice):
        world.run("train", training={"base_model": "tiny", **settings})
    assert advice in world.project.jobs.latest("pk").error
    world.project.refresh_from_db()
    assert (world.project.promoted_model, set(model.path.parent.iterdir())) == (model, folders)


def test_pressing_retrain_twice_starts_one(world):
    world.load(sums(1, ratings=[-1]))
    retraining.start(world.project, QUICKLY, BatchPlan(size=1), None)
    with pytest.raises(Conflict):
        retraining.start(world.project, QUICKLY, BatchPlan(size=1), None)


@pytest.mark.parametrize("base", ["/tmp", "../models", "tests", "a/b/c"])
def test_the_page_takes_no_folder_as_a_base(world, base):
    world.load(sums(1, ratings=[-1]))
    page = world.client(world.researcher).post(world.url("train"), {"base_model": base, "size": 5})
    assert "Folders need the command" in page.text


def test_an_orm_learns_from_every_graded_sample_and_leaves_a_prm_promoted(world):
    right, wrong = sums(1)[0], sums(1)[0] | {"steps": ["The answer is 9."]}
    world.load([right, right | {"ratings": [-1]}, wrong, right | {"steps": ["No answer."]}])
    world.load(sums(1, 1), split="test")
    assert [outcome.correct for outcome in world.training_data(kind=Kind.ORM)] == [True, True, False]
    prm, orm = world.train(), world.train(kind="orm")
    assert orm.snapshot.counts["left_out"] == {"on test problems": 1, "undecided": 1}
    assert world.project.promoted_model == prm
    world.run("score", model=orm.pk)
    assert {(0 < row.score < 1, row.step_scores) for row in orm.scores.all()} == {(True, None)}


def test_validation_leaves_out_what_a_model_chose_to_have_labelled(world):
    world.load(sums(1, ratings=[-1]))
    world.load(sums(1, 1, step_scores=[0.5] * 3) + sums(1, 2, ratings=[-1]), split="validation")
    world.batch(within={"split": "validation"})
    world.label(world.labeler)
    assert [t.problem for t in world.training_data(Split.VALIDATION)] == ["What is 2 + 2 + 3?"]


# An ORM with `accepted` would learn from accepted verdicts alone, and there are none.
@pytest.mark.parametrize(("kind", "accepted"), [("orm", False), ("prm", True)])
def test_every_setting_reaches_the_job_from_the_page_the_api_and_the_command(world, kind, accepted):
    world.load(sums(1, ratings=[-1]))
    wanted = {
        "kind": kind,
        "base_model": "some/base",
        "preset": "lora",
        "learning_rate": 0.5,
        "lm_learning_rate": 0.25,
        "precision": "bf16",
        "pooling": "mean",
        "tune": True,
        "gradient_checkpointing": True,
        "machine_labels": [],
        "warm_start": None,
        "agreed": True,
        "accepted": accepted,
        "surprise": None,
        "report_to": [],
        "reference_solutions": True,
    }
    wanted |= {name: i + 2 for i, name in enumerate(sorted(set(training.Recipe.model_fields) - set(wanted)))}
    given = {name: value for name, value in wanted.items() if value}
    world.client(world.researcher).post(world.url("train"), {**given, "only": ""})
    answer = world.api(world.researcher).post("models", **given)
    assert answer.status_code == 202, answer.json()
    assert [job.parameters["training"] for job in Job.objects.filter(kind="train")] == [wanted] * 2

    flags = [
        f"--{name.replace('_', '-')}{'' if value is True else f'={value}'}" for name, value in given.items()
    ]
    parsed = (
        load_command_class("annotation", "train")
        .create_parser("", "train")
        .parse_args(["--project=p", *flags])
    )
    assert {name: getattr(parsed, name) for name in given} == given


def test_text_is_read_first_without_held_out_problems_and_its_upload_is_removed(world):
    world.load(sums(1, ratings=[-1], solution="Add them up."))
    world.load(sums(1, 7, solution="A secret."), split="test")
    text = SimpleUploadedFile("t.csv", b'Text\nSums commute.\n"So, WHAT is 7+2+3? It is 12."\n')
    form = {"base_model": "tiny", "epochs": 1, "math_text": text, "reference_solutions": "on", "only": ""}
    world.client(world.researcher).post(world.url("train"), form)
    world.run_queued()
    job = Job.objects.get(kind="train")
    assert "Left out 1 of 3 texts" in job.log
    assert "on 2 mathematical texts" in (job.model_version.path / "README.md").read_text()
    assert (job.upload, world.project.uploads.exists()) == (None, False)


def test_a_warm_start_goes_on_from_the_earlier_weights(world):
    world.load(sums(4, ratings=[1, -1]))
    first = world.train(epochs=20)
    second = world.train(warm_start=first.pk, base_model="ignored/base")
    assert (second.warm_start, second.base) == (first, "tiny")
    assert second.losses[0] < first.losses[0] / 3


def test_a_later_attempt_trains_on_the_first_ones_snapshot(world):
    world.load(sums(1, ratings=[-1]))
    job = training.start(world.project, QUICKLY, None)
    attempt = job_queue.Attempt(job_queue.claim(job.pk))
    first = snapshots.freeze(attempt, snapshots.Supervision(world.project))
    job_queue.retry(attempt.job, "It was killed")
    world.load(sums(1, 1, ratings=[-1]))
    world.run_queued()
    assert (world.project.promoted_model.snapshot, first.counts["train"]) == (first, 1)
