"""Tags and corrected steps: in answers, corrections and rulings, on the dashboard and in Browse."""

import pytest

from annotation.domain.corpus import browsing
from annotation.domain.labeling import review, tag_statistics
from annotation.models import Annotation
from rewardmodel.core.errors import Refusal
from tests.world import sums


@pytest.fixture
def api(world):
    world.load(sums(1))
    world.batch(overlap=2)
    return world.api(world.labeler)


def test_an_answer_stores_them_beside_a_prm800k_label_that_stays_as_it_was(world, api):
    lease = api.next().json()["lease"]
    said = {"tags": [None, [" Arithmetic", "logic", "logic"]], "corrected_steps": [None, " 2 + 3 = 5 "]}
    assert api.submit(lease, [1, -1], **said).status_code == 201
    assert api.submit(lease, [1, -1], **said).status_code == 200
    assert api.submit(lease, [1, -1]).status_code == 409
    tagged, plain = Annotation.objects.get(), world.label(world.teammate, [1, -1])
    assert (tagged.tags, tagged.corrected_steps) == ([[], ["arithmetic", "logic"]], [None, "2 + 3 = 5"])
    assert (plain.tags, plain.corrected_steps, plain.document) == (None, None, tagged.document)
    page = world.client(world.admin).get(world.url("solution", tagged.solution_id)).text
    assert ">logic<" in page
    assert "Should have been" in page


def test_what_does_not_fit_is_refused_with_its_cause(world, api):
    lease = api.next().json()["lease"]
    for said, cause in [
        ({"tags": [["logic"], []]}, "Step 1 is not negative"),
        ({"corrected_steps": ["x"]}, "Step 1 is not negative"),
        ({"tags": [[], ["sloppy"]]}, "unknown tag 'sloppy'. The project's tags are: arithmetic, algebra"),
        ({"tags": [[], [], ["logic"]]}, "at most one entry for each rated step"),
    ]:
        reply = api.submit(lease, [1, -1], **said)
        assert (reply.status_code, cause in reply.json()["detail"]) == (400, True), reply.json()
    # A released client's own key of that name is still only ignored.
    assert api.submit(lease, [1, -1], tags=["night shift"]).json()["ignored_keys"] == ["tags"]


def test_a_project_can_require_them_but_not_of_whoever_gives_up(world, api):
    world.configure(requires_tag=True, requires_corrected_step=True)
    task = api.next().json()
    assert (task["requires_tag"], task["requires_corrected_step"]) == (True, True)
    assert "needs a tag" in api.submit(task["lease"], [-1]).json()["detail"]
    blank = api.submit(task["lease"], [-1], tags=[["logic"]], corrected_steps=[" "])
    assert "needs a corrected step" in blank.json()["detail"]
    assert api.submit(task["lease"], [-1], finish_reason="give_up", comment="Too hard").status_code == 201
    assert world.label(world.teammate, [1, 1, 1]).tags is None


def test_a_correction_can_change_a_tag_alone_and_keep_one_that_the_project_dropped(world, api):
    first = world.label(world.labeler, [-1], tags=[["algebra"]])
    world.configure(tags=["logic"])
    body = {"ratings": [-1], "tags": [["algebra", "logic"]]}
    assert api.send(first.lease_id, "correct", body).status_code == 201
    assert [label.tags for label in Annotation.objects.order_by("pk")] == [[["algebra"]], body["tags"]]
    assert tag_statistics.figures(world.project).totals == {"algebra": 1, "logic": 1}


def test_a_ruling_takes_the_place_of_the_tags_but_not_of_the_agreement(world, api):
    world.label(world.labeler, [-1], tags=[["algebra"]])
    last = world.label(world.teammate, [-1], tags=[["algebra", "logic"]])
    world.configure(requires_tag=True)
    solution = world.solutions()[0]
    with pytest.raises(Refusal, match="needs a tag"):
        review.overrule(world.admin, solution, last.pk, {"ratings": [-1]})
    review.overrule(world.admin, solution, last.pk, {"ratings": [-1], "tags": [["arithmetic"]]})
    figures = tag_statistics.figures(world.project)
    assert figures.totals == {"arithmetic": 1}
    assert (figures.agreement.same, figures.agreement.by_tag) == (0, {"algebra": (1, 1), "logic": (0, 1)})


def test_the_dashboard_and_browse_tell_tags_apart_and_leave_gold_out_of_the_counts(world):
    world.configure(tags=["tool", "wrong tool", 'a "b"'], gold_percent=0)
    for start, generator, pairs in ((0, "small", ["tool"] * 2), (1, "large", ["wrong tool", 'a "b"'])):
        world.load(sums(1, start, generator=generator))
        world.batch(overlap=2)
        for member, tag in zip((world.labeler, world.teammate), pairs, strict=True):
            world.label(member, [-1], tags=[[tag]])
    world.configure(gold_percent=10)
    world.load(sums(1, 5))
    world.make_gold(1, "hidden")
    world.batch()
    world.gold_is_next(world.labeler)
    assert world.label(world.labeler, [-1], tags=[["wrong tool"]]).kind == "gold"

    figures = tag_statistics.figures(world.project)
    expected = [{"tool": 2}, {"wrong tool": 1, 'a "b"': 1}]
    assert figures.by_generator.counts == dict(zip(["small", "large"], expected, strict=True))
    assert figures.by_batch.counts == dict(zip([1, 2], expected, strict=True))
    # Four values, of which two differ within a pair and ten of twelve ordered pairs differ overall.
    assert (figures.agreement.same, figures.agreement.alpha) == (0.5, pytest.approx(1 - (2 / 4) / (10 / 12)))
    client = world.client(world.researcher)
    assert "Tags by generator" in client.get(world.url("dashboard")).text
    assert [browsing.labels(world.project, {"tag": tag}).count() for tag in ("tool", 'a "b"')] == [2, 1]
    [found] = client.get(world.url("solutions"), {"tag": "tool"}).context["page"]
    assert found.generator == "small"


def test_phase_1_takes_and_requires_none(world):
    world.configure(requires_tag=True)
    world.load(sums(1))
    world.batch(mode="phase-1", strategy="uniform")
    with pytest.raises(Refusal, match="Phase 1 takes no tags"):
        world.label(world.labeler, [-1], tags=[["logic"]])
    assert world.label(world.labeler, [-1]).first_error == 0
