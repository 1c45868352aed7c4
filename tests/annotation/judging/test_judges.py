import json

import pytest
from django.core.management import call_command

from annotation.domain.corpus import verdicts
from annotation.domain.judging import comparison, judges, trials
from annotation.models import Job
from rewardmodel.core.errors import Refusal
from tests.chat import reply
from tests.judges import CLEAN, FIRST, SECOND, add_judge, import_verdicts, run_judge
from tests.world import sums, write_rows


def command(world, capsys, *words):
    call_command(*words, "--project", world.project.slug, "--json")
    return json.loads(capsys.readouterr().out)


def errors(world, name):
    return [label.first_error for label in verdicts.of(world.project, [name]).order_by("solution")]


def test_the_rubric_and_examples_are_sent_and_the_solvers_are_not(world, chat, critic, capsys):
    world.load(sums(1))
    world.configure(
        generator={
            "generator_model": "m",
            "generator_url": chat.url,
            "instruction": "Solve!",
            "examples": "a\n\nb",
        }
    )
    assert command(world, capsys, "autolabel", "--with", "judge")["judge"] == "m"
    asked = ("--name", "strict", "--instruction", "Be strict.", "--examples", "2+2=5 is wrong.")
    command(world, capsys, "autolabel", "--with", "judge", *asked, "--votes", "2", "--input-price", "3")
    plain, strict = (json.dumps(request["messages"]) for request in chat.requests)
    assert ("Solve!" in plain, "Be strict." in strict, "2+2=5 is wrong." in strict) == (False, True, True)
    listed = command(world, capsys, "judges")["judges"]
    assert [(name, row["verdicts"], row["cost"]) for name, row in listed.items()] == [
        ("m", 1, None),
        ("strict", 1, 0.0003),
    ]
    assert command(world, capsys, "autolabel", "--with", "judge", "--name", "strict")["labelled"] == 0


def test_two_judges_never_replace_each_other_and_a_new_rubric_replaces_only_its_own(world, chat, critic):
    world.load(sums(2))
    add_judge(world, chat, "a"), add_judge(world, chat, "b")
    run_judge(world, "a")
    critic.says = {1: "It slips.\nFirst wrong step: 2"}
    run_judge(world, "b")
    assert (errors(world, "a"), errors(world, "b")) == ([None, None], [None, 1])
    assert [t.ratings for t in world.training_data(methods=["judge"])] == [(1, 1, 1)]

    assert judges.rubric(add_judge(world, chat, "a", temperature=0)).version == 1
    assert run_judge(world, "a")["labelled"] == 0
    assert judges.rubric(add_judge(world, chat, "a", instruction="Look harder.")).version == 2
    critic.says = {0: "First wrong step: 1"}
    assert run_judge(world, "a")["labelled"] == 2
    assert (errors(world, "a"), errors(world, "b")) == ([0, None], [None, 1])
    assert len(world.export(source="model", labeler="b")) == 2


def test_votes_give_the_verdict_its_reasons_and_a_score(world, chat, critic):
    world.load(sums(1))
    critic.says = {
        0: ["First wrong step: none", "Bad sum.\nFirst wrong step: 2", "First wrong step: 2", "Hm."]
    }
    judge = add_judge(world, chat, votes=4)
    judges.set_terms(judge, input_price=1000, output_price=10_000)
    run_judge(world)
    [label] = verdicts.of(world.project, ["critic"])
    assert (label.first_error, label.comment) == (1, "Bad sum.\nFirst wrong step: 2")
    assert judges.spending(judge) == {"prompt_tokens": 100, "completion_tokens": 40, "cost": 0.5}
    world.batch(model="judge:critic", strategy="disagreement")
    score = label.solution.scores.get()
    assert [score.score, *score.step_scores] == pytest.approx([1 / 3, 1, 1 / 3, 1])


@pytest.mark.parametrize(
    "answer",
    [
        (400, {"error": {"message": "No such luck"}}, {}),
        (403, {"error": {"message": "No such luck"}}, {}),
        (200, {"error": {"message": "No such luck"}}, {}),
        reply(None, refusal="No such luck"),
    ],
)
def test_a_server_that_refuses_everything_fails_the_job_and_one_prompt_does_not(
    world, chat, critic, answer, monkeypatch
):
    monkeypatch.setattr("rewardmodel.generators.chat.PROVIDER_PAUSE", 0)
    world.load(sums(3))
    add_judge(world, chat)
    critic.says = dict.fromkeys(range(3), answer)
    with pytest.raises(Refusal, match="No such luck"):
        run_judge(world)
    assert world.project.jobs.latest("pk").state == Job.State.FAILED
    critic.says = {1: answer}
    assert (run_judge(world)["skipped"], errors(world, "critic")) == (1, [None, None])
    assert "No such luck" in world.project.jobs.latest("pk").log
    # Picking does not send the flagged prompt again, and so is not stopped by it.
    assert world.batch(model="judge:critic").tasks.count() == 2


def test_verdicts_that_were_paid_for_outlast_a_server_that_fails(world, chat, critic):
    world.load(sums(4))
    add_judge(world, chat, concurrency=1)
    critic.says = {2: (402, {"error": {"message": "Out of credit"}}, {})}
    with pytest.raises(Refusal, match="Out of credit"):
        run_judge(world)
    critic.says = {}
    assert run_judge(world)["labelled"] == 2


def test_imported_verdicts_go_by_their_labeler_and_add_one_solution(world):
    by_judge = {"a": [CLEAN, FIRST], "b": [CLEAN, SECOND], "": [CLEAN]}
    report = import_verdicts(world, by_judge)
    assert (report["solutions"], report["annotations"]) == (2, 5)
    assert import_verdicts(world, by_judge)["annotations"] == 0
    assert [errors(world, name) for name in verdicts.panel(world.project)] == [[None, 0], [None, 1], [None]]


def test_a_person_who_agrees_with_a_judge_still_has_their_label_imported(world):
    import_verdicts(world, {"a": [CLEAN], "": [CLEAN]})
    assert [world.load(sums(1, ratings=CLEAN))["annotations"] for _ in range(2)] == [1, 0]
    path = write_rows(world.folder / "same.jsonl", sums(1, 1, ratings=FIRST))
    assert [world.load(path, labels_by=by)["annotations"] for by in ("human", "judge")] == [1, 0]


def test_agreement_counts_only_uniform_picks_that_both_labelled(world):
    world.load(sums(2, ratings=CLEAN) + sums(1, 2, ratings=SECOND) + sums(1, 9, ratings=FIRST))
    import_verdicts(
        world, {"a": [CLEAN, FIRST, SECOND, CLEAN, CLEAN], "b": [CLEAN, CLEAN, SECOND, FIRST, CLEAN]}
    )
    world.batch(strategy="disagreement")
    world.label(world.labeler, FIRST)
    world.batch(strategy="uniform", within={"q": "What is 4"})
    world.label(world.labeler, FIRST)
    compared = comparison.compare(world.project)
    a, b = compared["judges"].values()
    assert (a["solutions"], a["first_error"], a["steps"], b["first_error"]) == (3, 2 / 3, 5 / 6, 1)
    assert a["interval"] == pytest.approx([0.208, 0.939], abs=1e-3)
    assert (compared["baseline"]["always"], compared["baseline"]["first_error"]) == (None, 2 / 3)
    assert world.api(world.researcher).get("judges").json()["judges"]["a"]["solutions"] == 3


def test_a_trial_changes_no_label_shows_what_changed_and_is_not_paid_for_twice(world, chat, critic):
    world.load(sums(21, ratings=SECOND) + sums(2, 30))
    judge = add_judge(world, chat)
    run_judge(world)
    critic.says = dict.fromkeys(range(40), "<b>Step 2</b> slips.\nFirst wrong step: 2")
    better = judges.rubric(judge).settings.but(instruction="Check each sum.")
    job = trials.start(world.researcher, judge, better)
    [result] = world.run_queued()
    assert (result["right"], result["right_before"], set(errors(world, "critic"))) == (20, 0, {None})
    client, url = world.client(world.researcher), world.url("rubric-trial", job.pk)
    page = client.get(url).text
    assert (page.count("Mended"), "<b>Step 2" in page, "&lt;b&gt;Step 2" in page) == (20, False, True)

    client.post(url)
    chat.requests.clear()
    assert (run_judge(world)["labelled"], len(chat.requests), set(errors(world, "critic"))) == (23, 3, {1})
    assert all(label.comment for label in verdicts.of(world.project, ["critic"]))
