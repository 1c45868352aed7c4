"""Import, export and pages at the size of PRM800K, and at a tenth of it: `python -m benchmarks.scale`.

With DATABASE_URL it makes a database of its own on that server for each size. The text is that of the public
phase-2 solutions, varied so that no two are alike, and the ratings are simulated.
"""

import argparse
import filecmp
import json
import os
import statistics
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from benchmarks import DATA, argument_parser, release
from benchmarks.commands import measured
from benchmarks.sites import new_database

SOLUTIONS_A_PROBLEM, STEPS, RATED, ALTERNATIVES = 8, 13, 7, 3
PAGES = (
    "home dashboard problems solutions labels batches new-batch models jobs review gold team import export "
    "releases loop machines studies settings audit "
    "api-status api-problems api-solutions api-labels api-batches"
)


def write_corpus(path: Path, solutions: int) -> None:
    """Write PRM800K records of about 4.5 kB, like the published ones, with ten simulated ratings each."""
    rows = list(map(json.loads, (DATA / "prm800k/phase2_ratings.jsonl").read_text().splitlines()))
    texts, random = cycle(step for row in rows for step in row["steps"]), Random(0)
    labelers = [str(uuid.UUID(int=random.getrandbits(128))) for _ in range(100)]
    with path.open("w") as file:
        for number in range(solutions):
            problem = random.randrange(solutions // SOLUTIONS_A_PROBLEM)
            steps = [f"{next(texts)} ({number})" for _ in range(STEPS - 1)] + [f"# Answer\n\n{number % 3}"]
            rated = [[{"text": text, "rating": 1, "flagged": None}] for text in steps[:RATED]]
            rated[-1][0]["rating"] = -1
            rated[-1] += [{"text": next(texts), "rating": 1, "flagged": False} for _ in range(ALTERNATIVES)]
            record = {
                "labeler": random.choice(labelers),
                "timestamp": f"2023-01-01T00:00:00.{number:06}",
                "generation": number % 10,
                "is_quality_control_question": False,
                "is_initial_screening_question": False,
                "question": {
                    "problem": f"{rows[problem % len(rows)]['problem']} ({problem})",
                    "ground_truth_solution": " ".join(rows[problem % len(rows)]["steps"][:3]),
                    "ground_truth_answer": "0",
                    "pre_generated_steps": steps,
                    "pre_generated_answer": str(number % 3),
                    "pre_generated_verifier_score": random.random(),
                },
                "label": {
                    "steps": [
                        {
                            "completions": c,
                            "human_completion": None,
                            "chosen_completion": None if c[1:] else 0,
                        }
                        for c in rated
                    ],
                    "total_time": 60_000,
                    "finish_reason": "found_error",
                },
            }
            file.write(json.dumps(record) + "\n")


@contextmanager
def installation(folder: str | None) -> Iterator[Path]:
    with TemporaryDirectory() as home, new_database() as url, patch.dict(os.environ, DATABASE_URL=url):
        yield Path(folder or home).resolve()


@contextmanager
def inside(home: Path, part: str) -> Iterator[None]:
    """Run a part of this module in a process that has the installation's settings, and wait for its end."""
    environment = {
        **os.environ,
        "STEPMARK_HOME": str(home),
        "DJANGO_SETTINGS_MODULE": "annotation.site.settings",
    }
    command = [sys.executable, "-m", "benchmarks.scale", "--part", part]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, text=True) as process:
        yield
    if process.returncode:
        raise SystemExit(f"The part `{part}` failed.")


def client() -> Any:
    import django

    django.setup()
    from django.test import Client
    from knox.models import AuthToken

    from annotation.models import User

    user = User.objects.get(username="admin")
    made = Client(
        headers={"Authorization": f"Token {AuthToken.objects.create(user)[1]}", "Host": "localhost"}
    )
    made.force_login(user)
    return made


def time_pages() -> None:
    """Print the slowest pages, each by the median of three requests after a warm-up."""
    visitor = client()
    from django.urls import reverse

    times = {}
    for name in PAGES.split():
        seconds = []
        for _ in range(4):
            start = time.perf_counter()
            assert visitor.get(reverse(name, args=["p"])).status_code == 200
            seconds.append(time.perf_counter() - start)
        times[name] = 1000 * statistics.median(seconds[1:])
    slowest = sorted(times, key=lambda name: -times[name])[:6]
    print(f"  slowest of {len(times)} pages:", ", ".join(f"{name} {times[name]:.0f} ms" for name in slowest))


def label_meanwhile() -> None:
    """A labeler who takes and submits a task every half second, until standard input closes."""
    visitor, over, seconds = client(), threading.Event(), []
    threading.Thread(target=lambda: (sys.stdin.read(), over.set()), daemon=True).start()
    # The first cycle warms up, so even the shortest import needs a second one.
    while not over.wait(0.5) or len(seconds) < 2:
        start = time.perf_counter()
        lease = visitor.post("/api/v1/projects/p/next/").json()["lease"]
        answer = visitor.post(f"/api/v1/leases/{lease}/submit/", {"ratings": [-1]}, "application/json")
        assert answer.status_code == 201
        seconds.append(1000 * (time.perf_counter() - start))
    print(
        f"  a labeler's cycle: median {statistics.median(seconds):.0f} ms, longest {max(seconds[1:]):.0f} ms"
    )


def run(home: Path, solutions: int, formats: list[str], tasks: int) -> None:
    def timed(title: str, *arguments: object) -> None:
        clock, processor, megabytes = measured(home, *arguments)
        print(f"  {title}: {clock:.1f} s ({processor:.1f} s of processor), {megabytes:.0f} MB", flush=True)

    corpus, pool, out = home / "corpus.jsonl", home / "pool.jsonl", home / "out"
    write_corpus(corpus, solutions)
    print(f"{solutions:,} solutions, {corpus.stat().st_size / 10**6:.0f} MB", flush=True)
    start = time.process_time()
    with corpus.open() as lines:
        for line in lines:
            json.dumps(json.loads(line))
    print(f"  only json.loads and json.dumps of each line: {time.process_time() - start:.1f} s", flush=True)
    pool.write_text(
        "".join(json.dumps({"problem": f"Task {i}", "steps": ["A step."]}) + "\n" for i in range(2 * tasks))
    )
    measured(home, "adduser", "admin", "--role", "admin")
    measured(home, "import", pool, "--split", "train")
    measured(home, "batch", "--size", tasks)
    with inside(home, "labeler"):
        timed("import", "import", corpus)
    timed("export prm800k", "export", "--until", "2023-12-31", "-o", out)
    assert filecmp.cmp(corpus, out, shallow=False)
    for format in formats:
        timed(f"export {format}", "export", "--format", format, "-o", out)
    with inside(home, "pages"):
        pass


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--solutions", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--formats", nargs="+", default=[], help="to export, beside prm800k")
    parser.add_argument("--keep", metavar="FOLDER", help="an empty one, in which SQLite's installation stays")
    parser.add_argument("--release", action="store_true", help="measure the release as well")
    parser.add_argument("--part", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.part:
        {"pages": time_pages, "labeler": label_meanwhile}[options.part]()
    else:
        with release.trees() as trees:
            sides = trees if options.release else ["today"]
            for size, side in product([16] if options.tiny else options.solutions, sides):
                print(side)
                with installation(options.keep) as place, release.running(trees[side]):
                    run(place, size, options.formats, 300 if options.tiny else 1000)
