"""A project with its people, and short ways to do to it what its users do."""

import json
import re
from contextlib import contextmanager
from datetime import timedelta
from itertools import count
from unittest.mock import patch

import pytest
from django.db import connection
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from annotation.domain.core import projects
from annotation.domain.exchange import exporting, importing
from annotation.domain.generation import sampling
from annotation.domain.jobs import job_queue
from annotation.domain.labeling import gold, leasing, submitting
from annotation.domain.labeling.batch_settings import BatchPlan
from annotation.domain.learning import snapshots, training
from annotation.domain.people import tokens
from annotation.domain.runtime import job_catalog, job_runner
from annotation.models import Gold, Job, Lease, Role, Solution, User
from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Split

PASSWORD = "correct horse battery"


def sums(n, start=0, **extra):
    """Rows of three-step solutions to different problems, all with the right answer."""
    return [
        {
            "problem": f"What is {i} + 2 + 3?",
            "answer": str(i + 5),
            "steps": [f"${i} + 2 = {i + 2}$", f"${i + 2} + 3 = {i + 5}$", f"The answer is {i + 5}."],
            **extra,
        }
        for i in range(start, start + n)
    ]


def problems(n, start=0):
    return [{"problem": row["problem"], "answer": row["answer"]} for row in sums(n, start)]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def execute(job):
    """Run a claimed job, and fail if it writes to any table but its own row outside `attempt.writing()`."""
    fences, writing = [], job_queue.Attempt.writing

    @contextmanager
    def fenced(attempt):
        with writing(attempt):
            fences.append(attempt)
            try:
                yield
            finally:
                fences.pop()

    def watch(run, sql, *more):
        table = re.match(r'(?:INSERT INTO|UPDATE|DELETE FROM) "?annotation_(\w+)', sql)
        # The runner itself ends the job, and clears away its shards and its upload.
        if table and not fences and table[1] not in ("job", "shard", "upload"):
            pytest.fail(f"{job} wrote outside its fence: {sql:.200}")
        return run(sql, *more)

    with patch.object(job_queue.Attempt, "writing", fenced), connection.execute_wrapper(watch):
        return job_runner.execute(job)


class World:
    def __init__(self, folder, name="Sums"):
        self.folder = folder
        self.project, _ = projects.find_or_create(name)
        self.files = count()
        self.admin = self.join(f"{self.project.slug}-admin", Role.ADMIN)
        self.researcher = self.join(f"{self.project.slug}-researcher", Role.RESEARCHER)
        self.labeler = self.join(f"{self.project.slug}-labeler")
        self.teammate = self.join(f"{self.project.slug}-teammate")

    def join(self, name, role=Role.LABELER):
        user = User.objects.filter(username=name).first() or User.objects.create_user(name, password=PASSWORD)
        return self.project.members.create(user=user, role=role)

    def configure(self, **settings):
        for name, value in settings.items():
            setattr(self.project, name, value)
        self.project.save(update_fields=list(settings))

    def url(self, name, *args):
        return reverse(name, args=[self.project.slug, *args])

    def client(self, member):
        client = Client()
        client.force_login(member.user)
        return client

    def api(self, member):
        return Api(self, member)

    def start(self, kind, lane=Job.Lane.DATA, inline=False, **parameters):
        job = self.project.jobs.create(
            kind=kind,
            title=job_catalog.job_types()[kind].title,
            lane=lane,
            inline=inline,
            parameters=parameters,
        )
        return job_queue.claim(job.pk)

    def run(self, kind, **parameters):
        """As a command would."""
        result = execute(self.start(kind, inline=True, **parameters))
        self.project.refresh_from_db()
        return result

    def run_queued(self):
        """Do what a worker would."""
        queued = list(self.project.jobs.filter(state=Job.State.QUEUED, parent=None).order_by("pk"))
        results = [execute(job_queue.claim(job.pk)) for job in queued]
        self.project.refresh_from_db()
        return results

    def load(self, rows, split="train", **options):
        path = write_rows(self.folder / f"{next(self.files)}.jsonl", rows) if isinstance(rows, list) else rows
        given = importing.parameters(path.name, importing.Options(split=split or None, **options), str(path))
        return self.run("import", **given.model_dump(mode="json"))

    def load_while(self, rows, interfere, after=1):
        """Import a row at a time, and call `interfere` when `after` of them are written."""

        class Meanwhile(Progress):
            def advance(self, stage, done=0, total=0):
                if stage == "Grading and storing" and done == after:
                    interfere()

        job = self.start("import")
        reader = importing.Options(split="train").reader(self.project, write_rows(self.folder / "rows", rows))
        with patch.object(importing, "CHUNK", 1):
            report = importing.import_entries(job_queue.Attempt(job, Meanwhile()), reader, "rows")
        job_queue.finish(job, report)
        return report

    def train(self, **recipe):
        """A model that has hardly learnt, for tests of what happens around one."""
        training.start(self.project, training.Recipe(**{"base_model": "tiny", "epochs": 1, **recipe}), None)
        return self.project.model_versions.get(pk=self.run_queued()[-1]["model"])

    def sample(self, chat, **order):
        sampling.start(
            self.project,
            sampling.SamplingSettings(generator_model="stand-in", generator_url=chat.url, **order),
            None,
        )
        return self.run_queued()[-1]

    def batch(self, size=100, **plan):
        result = self.run("batch", **BatchPlan(size=size, **{"seed": 0, **plan}).model_dump(mode="json"))
        return self.project.batches.get(generation=result["generation"])

    def solutions(self):
        return list(Solution.objects.of(self.project).order_by("pk"))

    def make_gold(self, n, use, first_errors=(), start=1000):
        self.load(sums(n, start))
        return [gold.save(s, first_errors, "Because.", Gold.Use(use)) for s in self.solutions()[-n:]]

    def gold_is_next(self, member):
        self.project.members.filter(pk=member.pk).update(gold_countdown=0)

    def take(self, member):
        return leasing.take(member)

    def label(self, member, ratings=(1, 1, 1), **answer):
        lease = self.take(member)
        assert isinstance(lease, Lease), lease
        submitting.submit(lease, answer if "steps" in answer else {"ratings": list(ratings), **answer})
        return lease.annotations.get()

    def expire_leases(self):
        self.project.slots.exclude(held_until=None).update(held_until=timezone.now() - timedelta(seconds=1))

    def export(self, format="prm800k", **options):
        return list(map(json.loads, self.exported(format, **options).splitlines()))

    def exported(self, format="prm800k", **options):
        return "".join(exporting.records(self.project, exporting.Options(format=format, **options)))

    def training_data(self, split=Split.TRAIN, **wanted):
        supervision = snapshots.Supervision(self.project, **wanted)
        job = self.start("train", Job.Lane.MODEL)
        try:
            return snapshots.read(snapshots.freeze(job_queue.Attempt(job), supervision))[split]
        finally:
            job_queue.finish(job, {})


class Api:
    def __init__(self, world, member):
        self.slug = world.project.slug
        self.client = Client(headers={"Authorization": f"Token {tokens.new(member.user)}"})

    def next(self):
        return self.client.post(f"/api/v1/projects/{self.slug}/next/")

    def send(self, lease, action, body=None):
        return self.client.post(f"/api/v1/leases/{lease}/{action}/", body, content_type="application/json")

    def get(self, route, **query):
        return self.client.get(f"/api/v1/projects/{self.slug}/{route}/", query)

    def upload(self, route, path, **options):
        with path.open("rb") as file:
            return self.client.post(f"/api/v1/projects/{self.slug}/{route}/", {"file": file, **options})

    def post(self, route, **body):
        return self.client.post(f"/api/v1/projects/{self.slug}/{route}/", body, "application/json")

    def submit(self, lease, ratings, **more):
        return self.send(lease, "submit", {"ratings": ratings, **more})
