import json

import pytest
from django.utils import timezone

from annotation.domain.corpus import acceptances, verdicts
from annotation.domain.exchange import releases
from annotation.domain.judging import accepting
from annotation.domain.judging.accepting import Bound
from annotation.domain.labeling import batches, gold, review
from annotation.domain.people import team
from annotation.models import Gold
from rewardmodel.core.errors import Refusal
from tests.judges import CLEAN, FIRST, SECOND, add_judge, import_verdicts, run_judge
from tests.world import sums

BOUND = Bound(max_error=0.2)


def audit(world, numbers, ratings=CLEAN):
    world.load([sums(1, number, ratings=ratings)[0] for number in numbers])


def accept(world, bound=BOUND):
    return accepting.accept(world.project, bound, None)


@pytest.fixture
def judged(world):
    """Two judges that agree on 40 solutions and are right, and that differ on 20 and are wrong."""
    import_verdicts(world, {"a": [CLEAN] * 40 + [FIRST] * 20, "b": [CLEAN] * 40 + [SECOND] * 20})
    return world


@pytest.fixture
def accepted(judged):
    audit(judged, range(0, 60, 4))
    accept(judged)
    return judged


def test_a_small_audit_accepts_nothing_and_says_how_many_labels_it_takes(judged):
    audit(judged, range(5))
    report = accept(judged)
    assert (report["accepted"], judged.export(source="model", accepted=True)) == (0, [])
    assert f"at least {report['labels_needed']} more" in report["message"]
    audit(judged, range(5, 4 + report["labels_needed"]))
    assert accept(judged)["accepted"] == 0
    audit(judged, [39])
    assert accept(judged)["accepted"] > 0


def test_nothing_can_be_accepted_without_verdicts(world):
    with pytest.raises(Refusal, match="No judge"):
        accept(world)


def test_the_surest_verdicts_are_accepted_once_each_and_stay_a_models(accepted):
    records = accepted.export(source="model", accepted=True)
    problems = [record["question"]["problem"] for record in records]
    sure = {row["problem"] for number, row in enumerate(sums(40)) if number % 4}
    assert (len(set(problems)), {record["labeler"] for record in records}) == (len(problems), {"model:judge"})
    assert sure <= set(problems)
    assert len(problems) <= len(sure) + 12
    assert (len(accepted.export()), len(accepted.export(accepted=True))) == (15, 15 + len(problems))
    assert len(accepted.export("trl", accepted=True, resolved=True)) == 15 + len(problems)
    assert [len(accepted.training_data(accepted=wanted)) for wanted in (False, True)] == [
        15,
        15 + len(problems),
    ]


def test_accepted_solutions_leave_the_pool_until_they_are_withdrawn(accepted):
    count = verdicts.accepted(accepted.project).count()
    assert batches.pool(accepted.project).count() == 45 - count
    assert acceptances.withdraw(accepted.project, None) == count
    assert batches.pool(accepted.project).count() == 45
    assert (accepted.export(source="model", accepted=True), len(accepted.export(source="model"))) == ([], 120)
    assert acceptances.withdraw(accepted.project, None) == 0


def test_an_accepted_verdict_gives_way_to_a_persons_label_and_to_gold(accepted):
    before = verdicts.accepted(accepted.project).count()
    audit(accepted, [1], SECOND)
    gold.save(accepted.solutions()[2], [0], "Because.", Gold.Use.HIDDEN)
    assert verdicts.accepted(accepted.project).count() == before - 2
    taught = {t.problem: t.ratings for t in accepted.training_data(accepted=True)}
    assert taught[sums(1, 1)[0]["problem"]] == (1, -1)


def test_labels_on_what_was_left_are_no_audit_and_a_stricter_bound_replaces_the_last(accepted):
    for plan in (accepting.rest_plan(accepted.project, 2).model_dump(), {"size": 2, "strategy": "uniform"}):
        for _ in accepted.batch(**plan).tasks.all():
            accepted.label(accepted.labeler)
    assert verdicts.audit_labels(accepted.project).count() == 15
    accepted.batch(**accepting.audit_plan(accepted.project, 1).model_dump())
    accepted.label(accepted.labeler)
    report = accept(accepted, Bound(max_error=0.01))
    assert (report["audited"], report["accepted"], verdicts.accepted(accepted.project).count()) == (16, 0, 0)


def test_solutions_that_came_after_the_audit_are_not_covered_by_it(judged):
    audit(judged, range(0, 60, 2))
    import_verdicts(judged, {"a": [FIRST] * 30, "b": [FIRST] * 30}, start=100)
    report = accept(judged, Bound(max_error=0.1))
    assert (report["accepted"] >= 20, "hardly reaches" in report["message"]) == (True, True)
    assert not verdicts.accepted(judged.project).filter(solution__in=judged.solutions()[60:]).exists()


def test_an_audit_that_was_imported_before_the_rest_covers_it_and_is_said_to_be_assumed_uniform(world):
    audit(world, range(0, 60, 3))
    import_verdicts(world, {"a": [CLEAN] * 60})
    report = accept(world)
    assert (report["accepted"], "to be a uniform sample" in report["message"]) == (40, True)


def test_a_new_rubric_needs_a_new_audit(world, chat, critic):
    world.load(sums(30))
    audit(world, range(12))
    add_judge(world, chat)
    run_judge(world)
    assert accept(world)["accepted"] == 18
    add_judge(world, chat, instruction="Be kind.")
    run_judge(world)
    assert world.export(source="model", accepted=True) == []
    report = accept(world)
    assert (report["accepted"], "new audit" in report["message"]) == (0, True)
    audit(world, range(12, 24))
    assert accept(world)["accepted"] == 6


def test_a_releases_card_states_the_share_and_the_bound(accepted):
    count = verdicts.accepted(accepted.project).count()
    releases.start(accepted.admin, "with", releases.Options(accepted=True))
    releases.start(accepted.admin, "without", releases.Options())
    accepted.run_queued()
    with_them, without = (release.card for release in accepted.project.releases.order_by("pk"))
    assert f"{count} ({count / (count + 15):.1%}) are a model's verdicts" in with_them
    assert ("With 95% confidence, at most 20% of the 60" in with_them, "accepted" in without) == (True, False)


def test_the_api_previews_accepts_and_withdraws(judged):
    audit(judged, range(0, 60, 4))
    api = judged.api(judged.admin)
    count = api.get("autoaccept", max_error=0.2).json()["accepted"]
    assert (count >= 30, verdicts.accepted(judged.project).count()) == (True, 0)
    assert api.post("autoaccept", max_error=0.2).json()["accepted"] == count
    assert api.post("autoaccept", max_error=10).status_code == 400
    assert api.client.delete(judged.url("api-autoaccept")).json() == {"withdrawn": count}


def test_an_archived_project_keeps_what_was_accepted(accepted):
    accepted.configure(archived_at=timezone.now())
    with pytest.raises(Refusal, match="is archived"):
        accept(accepted, Bound(max_error=0.01))
    assert verdicts.accepted(accepted.project).exists()


def test_excluding_a_labeler_of_the_audit_withdraws_what_was_accepted(accepted):
    verdicts.audit_labels(accepted.project).update(member=accepted.labeler)
    team.exclude_labels(accepted.teammate, True)
    assert verdicts.accepted(accepted.project).exists()
    team.exclude_labels(accepted.labeler, True)
    assert verdicts.acceptance(accepted.project) is None


def test_replacing_one_judges_labels_leaves_anothers_that_has_no_labeler_either(world):
    import_verdicts(world, {"a": [CLEAN]})
    verdicts.of(world.project, ["a"]).update(labeler="model:judge")  # as in a native export of a local judge
    import_verdicts(world, {"": [FIRST]}, replace_labels=True)
    assert verdicts.panel(world.project) == ["a", "judge"]


def test_a_ruling_that_turns_the_audit_against_the_judges_withdraws_what_was_accepted(accepted):
    def overrule(number, ratings):
        solution = accepted.solutions()[number]
        url = accepted.url("overrule", solution.pk, review.latest_label(solution))
        page = accepted.client(accepted.admin)
        page.post(url, {"answer": json.dumps({"ratings": ratings})})
        assert solution.reviews.exists()
        return "are withdrawn" in page.get(accepted.url("review")).text

    audit(accepted, [1])
    # As it was; in the judges' favour; of a label that came after the acceptance.
    assert [overrule(0, CLEAN), overrule(40, FIRST), overrule(1, FIRST)] == [False] * 3
    assert verdicts.acceptance(accepted.project)
    assert (overrule(4, FIRST), verdicts.acceptance(accepted.project)) == (True, None)
