"""The rules of labeling in plain Python, as the manual states them. It imports none of the product's code.

A solution goes by its name, such as "2b" for the second solution to problem 2, and a person by theirs.
"""

from dataclasses import dataclass, field

STEPS = 3


@dataclass(eq=False)
class Solution:
    name: str
    problem: int
    gold: set | None = None
    """The acceptable first errors, once it has been a gold question."""
    asked: bool = False


@dataclass(eq=False)
class Batch:
    mode: str
    closed: bool = False


@dataclass(eq=False)
class Task:
    solution: Solution
    batch: Batch
    overlap: int
    withdrawn: bool = False
    done_by: set = field(default_factory=set)
    """Those who have answered it or skipped it."""


@dataclass(eq=False)
class Label:
    solution: Solution
    author: str
    ratings: tuple
    stopped: str | None = None
    mode: str = "phase-2"
    fills: Task | None = None
    is_gold: bool = False
    imported: bool = False
    late: bool = False
    ruling: str | None = None

    @property
    def errors(self):
        return [place for place, rating in enumerate(self.ratings) if rating == -1]

    @property
    def first_error(self):
        return min(self.errors, default=None)

    @property
    def finish_reason(self):
        return self.stopped or ("found_error" if self.errors else "solution")

    @property
    def accepted(self):
        return self.ruling == "accepted"


def in_conflict(labels):
    return any(
        a.errors != b.errors if a.mode == b.mode == "every-step" else a.first_error != b.first_error
        for a in labels
        for b in labels
    )


class Rules:
    def __init__(self):
        self.splits, self.solutions, self.tasks = {}, {}, []
        self.labels, self.replaced = [], []
        self.excluded, self.paused, self.trained_on, self.learnt = set(), set(), set(), set()

    # What users do

    def correct(self, earlier, label):
        label.fills, label.late = earlier.fills, earlier.late
        self.labels.remove(earlier)
        self.replaced.append(earlier)
        self.labels.append(label)

    def rule(self, solution, accepted=None):
        for label in self.under_review(solution):
            if label.is_gold or not (accepted and accepted.is_gold):
                label.ruling = "accepted" if label is accepted else "set aside"
        if accepted:
            accepted.late = False
        if self.retired(solution.problem):
            self.withdraw(lambda task: task.solution.problem == solution.problem)

    def make_gold(self, solution, first_errors):
        solution.gold, solution.asked = first_errors, True
        self.withdraw(lambda task: task.solution is solution)

    def withdraw(self, which):
        for task in filter(which, self.tasks):
            task.withdrawn = True

    def train(self):
        self.learnt = set(self.settled("train"))
        self.trained_on |= {label.solution.problem for label in self.learnt}

    # What follows from it

    def of(self, solution):
        return [label for label in self.labels if label.solution is solution]

    def under_review(self, solution):
        return [label for label in self.of(solution) if not label.is_gold or label.stopped == "bad_problem"]

    def reports(self, problem):
        return [x for x in self.labels if x.stopped == "bad_problem" and x.solution.problem == problem]

    def retired(self, problem):
        return any(report.accepted for report in self.reports(problem))

    def has_reported(self, person, problem):
        return any(x.author == person and x.ruling != "set aside" for x in self.reports(problem))

    def void(self, label):
        return label.author in self.excluded and not label.accepted

    def in_the_running(self, solution):
        return [
            label
            for label in self.of(solution)
            if not (label.is_gold or label.late or label.stopped or self.void(label))
            and label.ruling != "set aside"
            and not self.retired(solution.problem)
        ]

    def agreeing(self, solution):
        """The labels that a model may learn from, with the one that speaks for them first."""
        labels = self.in_the_running(solution)
        labels = [label for label in labels if label.accepted] or labels
        return [] if in_conflict(labels) else sorted(labels, key=lambda label: label.mode != "every-step")

    def in_split(self, split):
        return [s for s in self.solutions.values() if split in (None, self.splits[s.problem])]

    def settled(self, split=None):
        return [label for solution in self.in_split(split) for label in self.agreeing(solution)]

    def resolved(self, split=None):
        return [labels[0] for solution in self.in_split(split) if (labels := self.agreeing(solution))]

    def new_labels(self):
        return [label for label in self.settled("train") if label not in self.learnt]

    def conflicts(self):
        return [s for s in self.solutions.values() if in_conflict(self.in_the_running(s))]

    def reported(self):
        waiting = [x for x in self.labels if x.stopped == "bad_problem" and not (x.ruling or self.void(x))]
        return {label.solution for label in waiting}

    def filled(self, task):
        return [label for label in self.labels if label.fills is task]

    def has_room(self, task):
        return len(self.filled(task)) < task.overlap

    def open_tasks(self):
        return [t for t in self.tasks if self.has_room(t) and not (t.withdrawn or t.batch.closed)]

    def wanted_from(self, person):
        tasks = [task for task in self.open_tasks() if person not in task.done_by]
        return [task for task in tasks if not self.has_reported(person, task.solution.problem)]

    def can_be_batched(self, solution):
        waiting = any(task.solution is solution for task in self.open_tasks())
        return not (waiting or solution.asked or self.retired(solution.problem))

    def pool(self):
        return [
            solution
            for solution in self.in_split("train")
            if solution.gold is None
            and not self.retired(solution.problem)
            and all(self.void(label) or label.late for label in self.of(solution))
            and not any(self.has_room(task) for task in self.tasks if task.solution is solution)
        ]

    def gold_marks(self, person):
        answers = [x for x in self.labels if x.is_gold and x.author == person and not x.stopped]
        return [
            label.first_error in (label.solution.gold or {None})
            for label in answers
            if not self.retired(label.solution.problem)
        ]
