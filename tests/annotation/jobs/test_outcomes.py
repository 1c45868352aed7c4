"""A job says what it did, what it kept and what it left undone, and its options are those that were given."""

import pytest

from annotation.api.batches import NewBatch
from annotation.domain.jobs import job_queue
from annotation.domain.labeling.batch_settings import BatchPlan, BatchSettings
from annotation.domain.learning import training
from annotation.domain.loop import batch_selection, overview, retraining
from annotation.domain.loop.loop_policy import Policy
from annotation.domain.runtime import job_catalog
from annotation.management.commands import batch, loop
from annotation.models import Job
from tests.world import execute, problems, sums

RECIPE = training.Recipe(base_model="tiny", epochs=1)
PAGES = (("new-batch", "form"), ("train", "batch_form"), ("loop", "form"))


def page_of(world, job):
    return world.client(world.admin).get(world.url("job", job.pk))


def test_a_retrain_cancelled_after_training_says_what_it_kept_and_fills_its_form_again(world, monkeypatch):
    world.load(sums(2, 500, ratings=[1, -1]) + sums(9))
    plan = BatchPlan(size=7, overlap=2, assignees=[world.labeler.user.username, world.teammate.user.username])
    job = retraining.start(world.project, RECIPE, plan, world.admin.user)
    select = batch_selection.select_and_open

    def cancel_first(attempt, plan):
        job_queue.cancel(job)
        return select(attempt, plan)

    monkeypatch.setattr(batch_selection, "select_and_open", cancel_first)
    with pytest.raises(job_queue.Superseded):
        execute(job_queue.claim(job.pk))
    page = page_of(world, job)
    assert "was trained and promoted, and is kept. No batch was opened." in page.text
    again = world.client(world.admin).get(dict(page.context["links"])["Set it up again"]).context
    assert (again["form"]["epochs"].value(), again["batch_form"]["size"].value()) == (1, 7)
    assert set(again["batch_form"]["assignees"].value()) == {str(world.labeler.pk), str(world.teammate.pk)}


def test_a_sample_job_with_nothing_to_do_says_why_and_adopts_no_generator(world, chat):
    world.load(problems(2))
    assert overview.status(world.project).next_step == "sample"
    assert world.url("sample") in world.client(world.researcher).get(world.url("home")).text.split("<main")[1]
    world.sample(chat, n=1)
    world.configure(generator={})
    assert world.sample(chat, n=1)["sampled"] == 0
    page = page_of(world, Job.objects.filter(kind="sample").last()).text
    assert "Every problem has 1 samples from stand-in already" in page
    assert ">Done<" not in page
    assert not world.project.generator


def test_the_model_named_in_a_retrains_batch_picks_it(world):
    world.load(sums(2, 500, ratings=[1, -1]) + sums(5, score=0.5))
    body = {"training": RECIPE.model_dump(mode="json"), "batch": {"size": 2, "model": "imported"}}
    assert world.api(world.researcher).post("retrain", **body).status_code == 202
    world.run_queued()
    assert str(world.project.batches.get().selector) == "imported scores"


def test_the_chosen_score_aggregation_reaches_the_job(world):
    world.load(sums(3, step_scores=[0.9, 0.5, 0.9]))
    client = world.client(world.researcher)
    assert '<option value="min">' in client.get(world.url("new-batch")).text
    client.post(world.url("new-batch"), {"size": 1, "strategy": "convincing-wrong", "reduce": "min"})
    world.run_queued()
    assert world.project.batches.get().tasks.get().score == 0.5


def test_a_form_gives_all_its_errors_at_once_beside_their_fields(world):
    world.load(sums(3))
    wrong = {"size": 0, "overlap": 99, "wrong_share": 2}
    form = world.client(world.researcher).post(world.url("new-batch"), wrong).context["form"]
    assert set(form.errors) == set(wrong)
    assert "wrong_share" not in str(form.errors["wrong_share"].as_text())


def test_every_way_in_has_every_batch_option(world):
    world.configure(generator={"generator_model": "m"})
    world.project.judges.create(name="critic")
    client, options = world.client(world.researcher), set(BatchSettings.model_fields)
    forms = [client.get(world.url(page)).context[name] for page, name in PAGES]
    flags = [{a.dest for a in module.Command().create_parser("", "")._actions} for module in (batch, loop)]
    for offered in (NewBatch.model_fields, Policy.model_fields, *(form.fields for form in forms), *flags):
        assert options - set(offered) == set()


@pytest.mark.parametrize("job_type", job_catalog.job_types().values(), ids=lambda job_type: job_type.name)
def test_every_kind_of_job_has_a_page_when_cancelled(world, job_type):
    job = world.project.jobs.create(kind=job_type.name, title=job_type.title, lane=Job.Lane.DATA)
    job_queue.cancel(job)
    page = page_of(world, job)
    assert page.context["kept"].endswith(".")
    for _, url in page.context["links"]:
        assert url.startswith(world.url("home"))
