"""A file that a job reads: uploaded, and deleted when the job ends, or named by a command."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from django.core.files import File
from django.core.files.storage import default_storage

from annotation.models import Job
from rewardmodel.errors import Refusal

MAX_UPLOAD = 1_000_000_000


@contextmanager
def kept(file: File | None) -> Iterator[dict[str, str]]:
    """Stores the file, and gives the job parameters that name it. It goes again if no job comes of it."""
    if file is None:
        yield {}
        return
    if file.size > MAX_UPLOAD:
        raise Refusal(f"Uploads stop at {MAX_UPLOAD // 10**9} GB. Use the command on the server.")
    name = Path(file.name or "upload").name
    stored = default_storage.save(f"uploads/{uuid4().hex}{'.jsonl' * ('.json' in name.lower())}", file)
    try:
        yield {"upload": stored, "name": name}
    except Exception:
        default_storage.delete(stored)
        raise


def path(job: Job) -> Path | None:
    given = job.parameters
    if "upload" in given:
        return Path(default_storage.path(given["upload"]))
    return Path(given["path"]) if given.get("path") else None
