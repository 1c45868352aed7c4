"""The practice task, the fit of label efficiency, and each design on a small material."""

import csv
import io
from random import Random
from xml.etree import ElementTree

import numpy as np
import pytest

from rewardmodel import Progress, TrainingSettings
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Grade, Rating
from rewardmodel.evaluation import first_error
from rewardmodel.evaluation.candidates import EvaluatedSolution
from rewardmodel.network.training import TrainingResult
from rewardmodel.scoring.scores import ScoredSolution
from rewardmodel.studies import catalog, chains, efficiency, measures, practice, runner, trials
from rewardmodel.studies.material import Item, Labels, Material
from rewardmodel.studies.measures import Measure
from tests.rewardmodel.network.bases import save_base


def test_problems_are_new_sound_and_of_their_family():
    taken = set()
    home = chains.draw(chains.HOME, 300, Random(0), taken)
    foreign = [
        chain for family in chains.FOREIGN for chain in chains.draw(family, 50, Random(0), taken, rarest=1e-4)
    ]
    assert len({chain.problem for chain in home + foreign}) == 400
    assert not any("subtract" in chain.problem or len(chain.steps) > 6 for chain in home)
    assert all("subtract" in chain.problem or len(chain.steps) > 6 for chain in foreign)
    for chain in home + foreign:
        *sums, last = (step.split(" ≡ ") for step in chain.steps)
        assert all(eval(left) % 12 == int(right) for left, right in sums)
        assert (chains.answer_of(last), chains.check(chain, chain.steps)) == (
            sums[-1][1],
            [1] * len(chain.steps),
        )


def test_the_checker_finds_the_first_wrong_step_though_the_answer_is_right():
    chain = chains.Chain("", "", ("1 + 2 ≡ 3", "3 * 6 ≡ 6", "The answer is 6"), "6")
    assert chains.check(chain, ["1 + 2 ≡ 5", "5 * 6 ≡ 6", "The answer is 6"]) == [-1]
    assert chains.check(chain, ["1 + 2 ≡ 3", "3 * 2 ≡ 6", "The answer is 6"]) == [1, -1]
    assert chains.check(chain, [*chain.steps, "And so on"]) == [1, 1, 1, -1]


def test_each_arm_learns_from_its_own_labels():
    lucky = Item("p", ("a", "b", "c"), Grade.CORRECT, truth=[1, -1], taught=[-1])
    assert [Labels.TRUE_STEPS.example(lucky).ratings, Labels.TAUGHT_STEPS.example(lucky).steps] == [
        (1, -1),
        ("a",),
    ]
    assert [Labels.ANSWERS.example(lucky).correct, Labels.TAUGHT_OUTCOMES.example(lucky).correct] == [
        True,
        False,
    ]
    assert [labels.steps([lucky]) for labels in Labels] == [2, 1, 1, 0]


def test_efficiency_recovers_a_known_ratio_and_gives_none_where_labels_do_not_help():
    random, costs = np.random.default_rng(0), np.broadcast_to([100, 200, 400, 800], (2, 5, 4))
    curve = 0.1 * np.log(costs * np.array([1, 2.6])[:, None, None])
    noise = random.normal(0, 0.1, (2, 5, 4, 200, 1))
    found = efficiency.efficiency(costs, curve[..., None, None] + noise, Measure.BEST_OF_N.of_means)
    assert found["ratio"] == pytest.approx(2.6, rel=0.1)
    assert 2 < found["interval"][0] < 2.6 < found["interval"][1] < 3.3
    assert efficiency.efficiency(costs, 0.5 + noise, Measure.BEST_OF_N.of_means)["interval"] is None


def solutions(start, count, family="sums"):
    """For each problem a sound sample, two alike that slip, and one that slips and ends well."""
    sound, slip = [Rating.POSITIVE] * 2, [Rating.NEGATIVE]
    kinds = (("Sound", "1", sound), ("Oops", "2", slip), ("Oops", "2", slip), ("Oops", "1", slip))
    return [
        Item(
            f"Problem {i}",
            (step, f"A: {a}"),
            Grade.CORRECT if a == "1" else Grade.WRONG,
            a,
            family,
            truth,
            truth,
        )
        for i in range(start, start + count)
        for step, a, truth in kinds
    ]


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "QUICK", catalog.Scale(seeds=2, sizes=2, rates=(1.0,)))

    def study(name, **changes):
        parts = {
            "pool": list({item[:4]: item for item in solutions(0, 20)}.values()),
            "validation": solutions(20, 2),
            "test": solutions(30, 3),
            "foreign": solutions(40, 2, "$x$ <b>"),
            "settings": TrainingSettings(base_model="tiny", layers=1, batch_tokens=64),
            "passes": 24,
        }
        path = tmp_path / "material.json"
        path.write_text(Material(source="Test", largest=24, **parts | changes).model_dump_json())
        return runner.Study(name, path, quick=True)

    return study


def report_of(study):
    with runner.OnThisMachine(1, Progress()) as performer:
        return study.report(performer)


@pytest.mark.slow
def test_a_prm_that_has_learnt_beats_a_vote_that_the_wrong_answer_ties(study):
    report = report_of(study("transfer", passes=100))
    at_4 = {arm: points[-1]["mean"] for arm, points in report["panels"][0]["arms"].items()}
    assert (at_4["PRM"], at_4["Majority vote"], at_4["Random pick"]) == (1, 0.5, 0.5)
    files = runner.files(report)
    assert "$x$ <b>" in "".join(ElementTree.fromstring(files["svg"]).itertext())
    rows = list(csv.DictReader(io.StringIO(files["csv"])))
    assert {row["seeds"] for row in rows} == {"2"}


@pytest.mark.slow
def test_a_study_goes_on_after_an_interruption_and_counts_what_the_teacher_catches(study, monkeypatch):
    trained, seen = trials.trained, []

    def train(material, items, labels, seed, *more):
        seen.append((labels, seed, tuple(item[:2] for item in items)))
        if len(seen) == 7:
            raise KeyboardInterrupt
        return trained(material, items, labels, seed, *more)

    monkeypatch.setattr(trials, "trained", train)
    with pytest.raises(KeyboardInterrupt):
        report_of(study("supervision"))
    report = report_of(study("supervision"))
    # Four arms are each tuned once, then run at two sizes with two seeds, all on the same solutions.
    assert (len(seen), len(set(seen)), len({run[1:] for run in seen})) == (21, 20, 5)
    assert report["false_positives"] == {
        "right_answers": 40,
        "rejected": 20,
        "known": 20,
        "caught": 20,
        "sound": 20,
        "sound_rejected": 0,
    }
    assert "Outcomes from the answer check" not in report["panels"][1]["arms"]


@pytest.mark.slow
def test_each_strategy_spends_the_same_budget(study):
    report = report_of(study("active-learning"))
    assert [[point["x"] for point in points] for points in report["panels"][0]["arms"].values()] == [
        [12, 24]
    ] * 7
    picks = report["picks"]
    assert picks["convincing-wrong, fixed"]["right_answers"] <= 3 < picks["uniform"]["right_answers"]
    assert set(report["efficiency"]["informative, retrained"]) == {"solutions", "steps"}
    assert report["efficiency"] == report["efficiency_by_split"]["test"]["best_of_n"]
    assert set(report["efficiency_by_split"]["validation"]) == {"best_of_n", "first_error_f1"}
    assert [panel["title"] for panel in report["panels"][::2]] == ["Best-of-4", "First-error F1"]


def test_informative_picks_go_for_what_is_unrated_beside_a_uniform_share(study):
    design = study("active-learning").design
    texts = ["the same old step"] * 30 + ["one two three", "four five six", "seven eight nine", "ten or so"]
    pool = [Item(f"Problem {i}", (text,), Grade.WRONG, truth=[-1]) for i, text in enumerate(texts)]
    scores = dict.fromkeys(range(34), ScoredSolution([], [], 0))
    run = {"strategy": "informative", "seed": 0}
    picks = design.pick(pool, list(range(34)), scores, pool[:1] * 20, 5, run)
    assert (len(set(picks)), sorted(picks)[1:]) == (5, [30, 31, 32, 33])


def test_a_studys_f1_is_that_of_an_evaluation():
    random = Random(0)
    labelled = [
        EvaluatedSolution(
            i,
            i // 3,
            2,
            step_scores=[random.random(), random.random()],
            ratings=list(map(Rating, random.choice([[1, 1], [1, -1], [-1]]))),
        )
        for i in range(60)
    ]
    rows = measures.rows(Measure.FIRST_ERROR, labelled, 0.4)
    assert len(rows) == 20
    assert Measure.FIRST_ERROR.of(rows) == pytest.approx(first_error.measure(labelled, 0.4)["f1"])


def test_one_labelled_solution_a_problem_is_measured_by_f1_alone():
    singles = [item._replace(problem=str(i)) for i, item in enumerate(solutions(0, 2))]
    assert measures.possible([*singles, *solutions(9, 1)]) == [Measure.FIRST_ERROR]
    assert measures.possible([item._replace(truth=None) for item in solutions(0, 2)]) == [Measure.BEST_OF_N]


@pytest.mark.parametrize(
    ("losses", "kept"), [([0.1], "first"), ([0.5, 0.1], "second"), ([0.5, 0.6], "first")]
)
def test_a_stalled_training_run_gets_one_more_try(study, monkeypatch, losses, kept):
    design, seeds = study("active-learning").design, []

    def train(examples, folder, settings):
        seeds.append(settings.seed)
        return TrainingResult(settings, {}, [1.0, losses[len(seeds) - 1]])

    monkeypatch.setattr(trials, "train", train)
    monkeypatch.setattr(trials, "Scorer", lambda folder, precision: folder.name)
    with design.trained(design.items(), Labels.TRUE_STEPS, 0, 1.0) as model:
        assert (model, len(set(seeds))) == (kept, len(losses))


def test_a_refitted_quick_model_is_the_one_that_training_gives(study, tmp_path):
    settings = TrainingSettings(base_model=save_base(tmp_path / "base"), preset="quick", pooling="mean")
    design = study("active-learning", settings=settings, passes=None, workspace=tmp_path).design
    pool, test = design.material.pool, design.material.test

    def scores(trained):
        with trained as scorer:
            return [scored.score for scored in trials.score(scorer, test)]

    first = scores(design.trained(pool[:6], Labels.TRUE_STEPS, 0, 1.0))
    refitted = scores(design.trained(pool[6:], Labels.TRUE_STEPS, 1, 3.0))
    anew = scores(trials.trained(design.material, pool[6:], Labels.TRUE_STEPS, 1, 3.0))
    assert refitted == pytest.approx(anew, abs=1e-3)
    assert refitted != pytest.approx(first, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("transfer", {"foreign": []}, "No test problem is of a kind"),
        ("supervision", {"pool": [Item("p", ("a",), Grade.WRONG)]}, "needs a teacher"),
        ("best-of-n", {"test": solutions(30, 3)[::4]}, "both right and wrong samples"),
        ("active-learning", {"test": solutions(30, 3)[::4]}, "both flawed and clean solutions"),
        ("best-of-n", {"pool": solutions(0, 1)}, "there are 4 on train problems"),
    ],
)
def test_a_study_that_lacks_its_data_says_what_to_add(study, name, changes, message):
    with pytest.raises(Refusal, match=message):
        report_of(study(name, **changes))


@pytest.mark.slow
def test_practice_material_is_sampled_from_a_generator_that_has_learnt_to_write(tmp_path, monkeypatch):
    """At a third of the real size the generator has the form of a solution, and few of the facts."""
    monkeypatch.setattr(practice, "WORKED", {chains.HOME: 3000})
    monkeypatch.setattr(practice, "SAMPLING", practice.SAMPLING | {"temperature": 1.0})
    monkeypatch.setattr(practice, "QUICK", practice.Size("quick", *[(16, 4)] * 5, largest=32, passes=32))
    path = practice.prepare(tmp_path, True, Progress())
    material = Material.load(path)
    parts = [
        {item.problem for item in part}
        for part in (material.pool, material.validation, material.test, material.foreign)
    ]
    assert (list(map(len, parts)), len(set().union(*parts))) == ([16, 16, 16, 32], 80)
    assert sum(item.answer is not None for item in material.test) > 48
    assert all(item.truth and item.taught for item in material.pool)
    with runner.OnThisMachine(2, Progress()) as performer:
        report = runner.Study("best-of-n", path, quick=True).report(performer)
    assert [len(point["seeds"]) for point in report["panels"][0]["arms"]["PRM"]] == [3, 3, 3]
    assert str(tmp_path) not in str(report)
