"""Freezing the labels that a model is trained on."""

import hashlib
import json
import tempfile
from dataclasses import astuple

from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import Q

from annotation.domain import annotations, projects
from annotation.domain.jobs import Attempt
from annotation.models import Problem, Project, Snapshot
from rewardmodel.errors import Refusal
from rewardmodel.records import Alternative, Rating, Split, Trajectory

FORMAT = 1


def left_out(project: Project) -> dict[str, int]:
    """How many labels stay out of training, by the first reason that applies to each."""
    reasons = {
        **annotations.LEFT_OUT,
        "in unsettled conflicts": Q(solution__in=annotations.conflicts(project)),
        "on test problems": Q(solution__problem__split=Split.TEST),
    }
    rest = annotations.current(project)
    counts = {}
    for reason, condition in reasons.items():
        counts[reason] = rest.filter(condition).count()
        rest = rest.exclude(condition)
    return {reason: count for reason, count in counts.items() if count}


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items())


def require_labels(project: Project) -> None:
    if not annotations.settled(project).filter(solution__problem__split=Split.TRAIN).exists():
        reasons = f" Left out: {_listed(counts)}." if (counts := left_out(project)) else ""
        raise Refusal(f"There are no usable labels on train problems, so there is nothing to learn.{reasons}")


def freeze(attempt: Attempt) -> Snapshot:
    project = attempt.job.project
    attempt.advance("Freezing the labels")
    require_labels(project)
    excluded = left_out(project)
    labels = annotations.settled(project).exclude(solution__problem__split=Split.TEST)
    with attempt.writing():
        # Pin the splits before reading them, so that no problem is moved to test and then trained on.
        projects.lock(project)
        train = Problem.objects.filter(split=Split.TRAIN, trained_on=False)
        train.filter(pk__in=labels.values("solution__problem")).update(trained_on=True)

    counts = {Split.TRAIN.value: 0, Split.VALIDATION.value: 0}
    with tempfile.TemporaryFile() as file:
        for agreeing in annotations.by_solution(labels):
            problem = agreeing[0].solution.problem
            if problem.split == Split.VALIDATION or problem.trained_on:
                counts[problem.split] += 1
                row = [FORMAT, problem.split, *astuple(annotations.trajectory(agreeing))]
                file.write(json.dumps(row).encode() + b"\n")
                attempt.advance("Freezing the labels", sum(counts.values()))
        file.seek(0)
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        name = f"snapshots/{project.pk}/{sha256}.jsonl"
        if not project.snapshots.filter(file=name).exists() or not default_storage.exists(name):
            name = default_storage.save(name, File(file))
    with attempt.writing():
        snapshot = project.snapshots.create(file=name, sha256=sha256, counts={**counts, "left_out": excluded})
    attempt.log(
        f"{snapshot} holds {counts['train']:,} train and {counts['validation']:,} validation solutions."
    )
    if excluded:
        attempt.log(f"Labels left out: {_listed(excluded)}.")
    return snapshot


def read(snapshot: Snapshot) -> dict[Split, list[Trajectory]]:
    splits: dict[Split, list[Trajectory]] = {Split.TRAIN: [], Split.VALIDATION: []}
    with snapshot.file.open("rb") as file:
        for line in file:
            _, split, problem, steps, ratings, others = json.loads(line)
            alternatives = tuple(Alternative(position, text, Rating(r)) for position, text, r in others)
            rated = tuple(None if rating is None else Rating(rating) for rating in ratings)
            splits[Split(split)].append(Trajectory(problem, tuple(steps), rated, alternatives))
    return splits
