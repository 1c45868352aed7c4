"""Random mixes of all that users do to labels. After each move the product must agree with `Rules`.

`STATE_MACHINE_RUNS=100 pytest` tries more of them.
"""

import csv
import json
import os
import random
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import StringIO

import pytest
from django.db import transaction
from hypothesis import HealthCheck, Phase, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from annotation.domain.core import permissions
from annotation.domain.core.errors import Forbidden
from annotation.domain.corpus import splits
from annotation.domain.labeling import batches, gold, gold_tasks, leasing, review, statistics, submitting
from annotation.domain.labeling.leasing import NoTask, Why
from annotation.domain.labeling.review import Cause
from annotation.domain.loop import overview
from annotation.domain.people import team
from annotation.models import Annotation, Gold, Problem, Solution
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Split
from tests import reference_rules as reference
from tests.reference_rules import STEPS, Label
from tests.world import World

PEOPLE = ("ann", "bob", "cy")
PROBLEMS = 3
# In a few runs Hypothesis favours simple values and the same rules, and would leave most moves unplayed.
# So it draws only seeds. The moves are dealt from a shuffled deck, and make their choices evenly.
SEEDS = st.integers(0, 2**32)
DECK = []


def move(method):
    DECK.append(method)
    return method


def row(name, **more):
    steps = [f"{name} step {number}" for number in range(STEPS)]
    return {"problem": f"Problem {name[0]}", "steps": steps, "correct": True, **more}


def name_in(text):
    return text.partition(" ")[0]


def ratings_for(mode, chance):
    if mode == "every-step":
        return tuple(chance.choice([1, 1, 0, -1]) for _ in range(STEPS))
    return chance.choice([(1, 1, 1), (1, 0, 1), (1, -1), (0, -1), (-1,)])


def answer_for(label):
    stopped = {"finish_reason": label.stopped, "comment": "Why."} if label.stopped else {}
    return {"ratings": list(label.ratings), **stopped}


def said(label):
    return label.solution.name, label.ratings, label.finish_reason, label.is_gold


def said_in(record):
    steps = [step["completions"][0] for step in record["label"]["steps"]]
    ratings = tuple(step["rating"] for step in steps if step["rating"] is not None)
    finish_reason, is_gold = record["label"]["finish_reason"], record["is_quality_control_question"]
    return name_in(steps[0]["text"]), ratings, finish_reason, is_gold


@contextmanager
def rolled_back():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


@dataclass
class Handout:
    """A task that a person was given. For hidden gold, `task` is None."""

    person: str
    solution: reference.Solution
    mode: str
    task: reference.Task | None
    held: bool = True
    in_hand: bool = True
    label: Label | None = None


class Labeling(RuleBasedStateMachine):
    def __init__(self, folder):
        super().__init__()
        self.cleanup = ExitStack()
        self.cleanup.enter_context(rolled_back())
        self.world, self.rules = World(folder), reference.Rules()
        self.project = self.world.project
        self.world.configure(gold_percent=35, gold_before_pause=1000)
        self.members = {person: self.world.join(person) for person in PEOPLE}
        self.batches, self.handouts, self.label_ids = {}, {}, {}
        self.moves, self.deck = 0, []

    def teardown(self):
        self.cleanup.close()

    def chance(self, seed):
        self.moves += 1
        return random.Random(f"{seed}:{self.moves}")

    def stored(self, solution):
        return Solution.objects.get(project=self.project, steps__contains=f'"{solution.name} step 0"')

    def lease(self, key):
        """As each request reads it anew."""
        return permissions.own_lease(self.members[self.handouts[key].person].user, key)

    def remember(self, label):
        self.label_ids[label] = Annotation.objects.latest("pk").pk

    def load(self, rows, split="train", **options):
        self.world.load(rows, split, **options)
        for name in (name_in(given["steps"][0]) for given in rows):
            self.rules.splits.setdefault(int(name[0]), split)
            self.rules.solutions.setdefault(name, reference.Solution(name, int(name[0])))

    def open_batch(self, solutions, chance):
        mode, overlap = chance.choice(["phase-2", "phase-2", "every-step"]), chance.choice([1, 2, 2])
        wanted = {"within": {"ids": [str(self.stored(s).pk) for s in solutions]}, "again": True}
        batch = self.world.batch(mode=mode, overlap=overlap, strategy="uniform", **wanted)
        self.batches[batch.pk] = reference.Batch(mode)
        self.rules.tasks += [reference.Task(s, self.batches[batch.pk], overlap) for s in solutions]

    def take(self, person):
        """The id of the lease that the person gets, if any."""
        taken, wanted = self.world.take(self.members[person]), self.rules.wanted_from(person)
        key = None if isinstance(taken, NoTask) else taken.pk
        resumed = key in self.handouts and self.handouts[key].in_hand
        for handout in self.handouts.values():
            if handout.person == person and handout is not self.handouts.get(key):
                handout.in_hand = handout.held = False
        if key is None:
            why = Why.PAUSED if person in self.rules.paused else Why.HELD if wanted else Why.EMPTY
            assert taken.why is why
            assert why is not Why.HELD or any(handout.held for handout in self.handouts.values())
        elif not resumed:
            assert person not in self.rules.paused
            solution = self.rules.solutions[name_in(taken.task.solution.steps[0])]
            batch, task = self.batches[taken.task.batch_id], None
            if taken.task.gold_id:
                assert solution.asked
                assert not self.rules.retired(solution.problem)
                assert not self.rules.has_reported(person, solution.problem)
                assert not any((h.person, h.solution) == (person, solution) for h in self.handouts.values())
            else:
                [task] = [task for task in wanted if (task.solution, task.batch) == (solution, batch)]
            self.handouts[key] = Handout(person, solution, batch.mode, task)
        return key

    def new_label(self, handout, chance):
        stopped = chance.choice([None] * 7 + ["give_up", "bad_problem", "bad_problem"])
        ratings = () if stopped else ratings_for(handout.mode, chance)
        return Label(
            handout.solution, handout.person, ratings, stopped, handout.mode, is_gold=not handout.task
        )

    def submit(self, key, chance):
        handout, rules = self.handouts[key], self.rules
        label = self.new_label(handout, chance)
        counted = submitting.submit(self.lease(key), answer_for(label)).counted
        if task := handout.task:
            if not rules.has_room(task) or (handout.person in rules.paused and not handout.in_hand):
                assert not counted
            elif not any(h.task is task and h.held and h is not handout for h in self.handouts.values()):
                assert counted
            label.fills, label.late = task if counted else None, not counted
            task.done_by.add(handout.person)
        handout.label, handout.in_hand, handout.held = label, False, False
        rules.labels.append(label)
        self.remember(label)

    def work(self, chance):
        for person in chance.sample(PEOPLE, 2):
            if key := self.take(person):
                self.submit(key, chance)

    @initialize(seed=SEEDS)
    def start(self, seed):
        chance = gold_tasks.chance = self.chance(seed)
        self.load([row(f"{problem}{letter}") for problem in range(PROBLEMS) for letter in "abc"])
        solutions = chance.sample(list(self.rules.solutions.values()), 6)
        for solution in solutions[:2]:
            self.save_gold(solution, {1})
        self.open_batch(solutions[2:], chance)
        for _ in range(3):
            self.work(chance)
        # A run is short, so it starts where features already meet.
        self.retrain(seed)
        self.give_a_ruling(seed)

    @rule(seed=SEEDS)
    def play_a_move(self, seed):
        if not self.deck:
            self.deck = [*DECK, Labeling.two_people_label, Labeling.give_a_ruling]
            self.chance(seed).shuffle(self.deck)
        chosen = self.deck.pop()
        note(chosen.__name__)
        chosen(self, seed)

    @move
    def two_people_label(self, seed):
        self.work(self.chance(seed))

    @move
    def leave_a_task(self, seed):
        chance = self.chance(seed)
        key, how = self.take(chance.choice(PEOPLE)), chance.choice(["hold", "skip", "skip", "expire"])
        if key and how == "skip":
            leasing.skip(self.lease(key))
            handout = self.handouts[key]
            handout.in_hand = handout.held = False
            if handout.task:
                handout.task.done_by.add(handout.person)
        elif how == "expire":
            self.world.expire_leases()

    @move
    def submit_an_earlier_task(self, seed):
        chance = self.chance(seed)
        if unanswered := [key for key, handout in self.handouts.items() if not handout.label]:
            self.submit(chance.choice(unanswered), chance)

    @move
    def correct(self, seed):
        chance = self.chance(seed)
        key = chance.choice([key for key, handout in self.handouts.items() if handout.label])
        handout = self.handouts[key]
        label = self.new_label(handout, chance)
        if handout.label.ruling:
            with pytest.raises(Forbidden):
                submitting.correct(self.lease(key), answer_for(label))
        elif submitting.correct(self.lease(key), answer_for(label)).created:
            self.rules.correct(handout.label, label)
            handout.label = label
            self.remember(label)
        else:
            assert said(label) == said(handout.label)

    @move
    def give_a_ruling(self, seed):
        chance, rules, admin = self.chance(seed), self.rules, self.world.admin
        waiting = [s for s in rules.solutions.values() if s in rules.conflicts() or s in rules.reported()]
        solution = chance.choice(waiting * 4 + [label.solution for label in rules.labels])
        if not (labels := rules.under_review(solution)):
            return
        stored, seen = self.stored(solution), max(self.label_ids[label] for label in labels)
        decision = chance.choice(["accept", "accept", "reject", "overrule"])
        label = chance.choice(labels) if decision == "accept" else None
        if label:
            review.accept(admin, stored, self.label_ids[label], seen)
        elif decision == "reject":
            review.reject(admin, stored, seen)
        else:
            mode = "every-step" if any(label.mode == "every-step" for label in labels) else "phase-2"
            label = Label(solution, "admin", ratings_for(mode, chance), mode=mode)
            review.overrule(admin, stored, seen, answer_for(label))
            rules.labels.append(label)
            self.remember(label)
        rules.rule(solution, label)

    @move
    def exclude_or_count_again(self, seed):
        accepted = [label.author for label in self.rules.labels if label.accepted and label.author in PEOPLE]
        person = self.chance(seed).choice([*PEOPLE, *accepted * 3])
        self.rules.excluded ^= {person}
        team.exclude_labels(self.members[person], person in self.rules.excluded)

    @move
    def pause_or_let_in(self, seed):
        person = self.chance(seed).choice([*sorted(self.rules.paused) * 3, *PEOPLE])
        self.rules.paused ^= {person}
        (team.pause if person in self.rules.paused else team.let_in)(self.members[person])

    def save_gold(self, solution, first_errors):
        gold.save(self.stored(solution), first_errors, "Because.", Gold.Use.HIDDEN)
        self.rules.make_gold(solution, first_errors)

    @move
    def change_gold(self, seed):
        chance, solutions = self.chance(seed), list(self.rules.solutions.values())
        solution = chance.choice(solutions + [s for s in solutions if s.gold is not None] * 3)
        if solution.asked and chance.random() < 0.3:
            gold.retire(self.stored(solution).gold)
            solution.asked = False
        elif self.rules.retired(solution.problem):
            with pytest.raises(Refusal, match="cannot be a gold question"):
                self.save_gold(solution, {0})
        else:
            self.save_gold(solution, chance.choice([set(), {0}, {1}, {0, 1}]))

    @move
    def import_a_label(self, seed):
        chance, rules = self.chance(seed), self.rules
        fresh = f"{chance.randrange(PROBLEMS + 1)}{chance.choice('de')}"
        ruled = [label.solution.name for label in rules.labels if label.accepted]
        name = chance.choice([fresh, chance.choice(rules.labels).solution.name, *ruled * 2])
        mode, author = chance.choice(["phase-2", "every-step"]), f"visitor {self.moves}"
        ratings = (
            chance.choice([(-1, 1, 1), (-1, 1, -1)]) if mode == "every-step" else ratings_for(mode, chance)
        )
        # The same file again adds nothing.
        for _ in range(chance.choice([1, 2])):
            self.load([row(name, ratings=ratings, labeler=author)], "train")
        label = Label(rules.solutions[name], author, ratings, mode=mode, imported=True)
        rules.labels.append(label)
        self.remember(label)

    @move
    def open_another_batch(self, seed):
        chance = self.chance(seed)
        if free := list(filter(self.rules.can_be_batched, self.rules.solutions.values())):
            self.open_batch(chance.sample(free, min(2, len(free))), chance)

    @move
    def close_or_reopen_a_batch(self, seed):
        key = self.chance(seed).choice(list(self.batches))
        self.batches[key].closed ^= True
        batches.set_closed(self.project.batches.get(pk=key), self.batches[key].closed)

    @move
    def move_a_problem(self, seed):
        problem = self.chance(seed).choice(list(self.rules.splits))
        split = Split.TEST if self.rules.splits[problem] == "train" else Split.TRAIN
        splits.move_problems(self.project, Problem.objects.filter(text=f"Problem {problem}"), split)
        if problem not in self.rules.trained_on:
            self.rules.splits[problem] = split.value

    @move
    def retrain(self, seed):
        if self.rules.settled("train"):
            self.world.training_data()
            self.project.model_versions.create(snapshot=self.project.snapshots.latest("pk"))
            self.rules.train()

    @invariant()
    def the_pool_and_the_counts_agree(self):
        def names(solutions):
            return {name_in(solution.steps[0]) for solution in solutions}

        rules, project, status = self.rules, self.project, overview.status(self.project)
        assert names(batches.pool(project)) == {solution.name for solution in rules.pool()}
        assert names(review.queue(project, Cause.CONFLICT)) == {s.name for s in rules.conflicts()}
        assert names(review.queue(project, Cause.BAD_PROBLEM)) == {s.name for s in rules.reported()}
        assert (status.annotations, status.open_tasks, status.new_labels) == (
            len(rules.labels),
            len(rules.open_tasks()),
            len(rules.new_labels()),
        )
        figures = dict(statistics.team_figures(project))
        for person, member in self.members.items():
            marks, found = rules.gold_marks(person), figures[member]
            assert (found.gold_answered, found.gold_agreed) == (len(marks), sum(marks))
            assert found.tasks == sum(label.author == person for label in rules.labels)

    @invariant()
    def the_snapshot_agrees(self):
        expected = {label.solution.name: label.ratings for label in self.rules.resolved("train")}
        with rolled_back():
            if expected:
                assert {name_in(t.steps[0]): t.ratings for t in self.world.training_data()} == expected
            else:
                with pytest.raises(Refusal, match="nothing to learn"):
                    self.world.training_data()

    @invariant()
    def each_export_agrees(self):
        rules, export = self.rules, self.world.export
        shown = [label for label in rules.labels if not rules.void(label)]
        assert list(map(said_in, export())) == list(map(said, shown))
        assert Counter(map(said_in, export(resolved=True))) == Counter(map(said, rules.resolved()))

        native = [line for line in export("native") if line["row"] == "label"]
        versions = [(label, False) for label in shown]
        versions += [(label, True) for label in rules.replaced if not rules.void(label)]
        assert Counter((said_in(line["record"]), line["superseded"]) for line in native) == Counter(
            (said(label), replaced) for label, replaced in versions
        )

        # The other formats write the same choice of labels, so they take turns.
        format = ("trl", "processbench", "math-shepherd", "csv", "solutions")[self.moves % 5]
        resolved = rules.resolved()
        text = self.world.exported(format, resolved=True)
        lines = csv.DictReader(StringIO(text)) if format == "csv" else map(json.loads, text.splitlines())
        read, expect = FORMATS[format]
        assert Counter(map(read, lines)) == Counter(part for label in resolved for part in expect(label))


def _signs(label):
    return [(label.solution.name, tuple(rating >= 0 for rating in label.ratings))]


def _signs_in_math_shepherd(line):
    steps = line["label"].splitlines()
    return name_in(steps[0].partition("Step 1: ")[2]), tuple(step.endswith("+") for step in steps)


# For each format: what one of its lines says, and what the lines of a label should say.
FORMATS = {
    "trl": (lambda line: (name_in(line["completions"][0]), tuple(line["labels"])), _signs),
    "math-shepherd": (_signs_in_math_shepherd, _signs),
    "processbench": (
        lambda line: (name_in(line["steps"][0]), line["label"]),
        lambda label: [(label.solution.name, min(label.errors, default=-1))],
    ),
    "csv": (
        lambda line: (name_in(line["text"]), int(line["step"]), int(line["rating"])),
        lambda label: [(label.solution.name, *step) for step in enumerate(label.ratings, start=1)],
    ),
    "solutions": (lambda line: name_in(line["steps"][0]), lambda label: [label.solution.name]),
}


@pytest.mark.slow
def test_any_mix_of_moves_follows_the_rules(db, tmp_path):
    seeded = settings(
        max_examples=int(os.environ.get("STATE_MACHINE_RUNS", 2)),
        stateful_step_count=31,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Labeling(tmp_path), settings=seeded)
