"""A file that a job reads: uploaded, or named by a command."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

from django.conf import settings
from django.core.files import File
from django.db.models import QuerySet
from django.utils import timezone

from annotation.domain.core import storage
from annotation.domain.core.errors import Conflict
from annotation.models import Job, Project, Upload
from rewardmodel.core.errors import Refusal
from rewardmodel.core.validation import storable

MAX_UPLOAD = 1_000_000_000
KEPT_FOR = timedelta(days=1)
GONE = "The uploaded file is no longer here: it was imported, or is over a day old. Upload it again."


@contextmanager
def kept(project: Project, file: File | None) -> Iterator[Upload | None]:
    """Store an uploaded file, and delete it again if the block fails to start a job for it."""
    if file is None:
        yield None
        return
    if file.size > MAX_UPLOAD:
        raise Refusal(
            f"Uploads stop at {MAX_UPLOAD // 10**9} GB. Pack the file with gzip, or use the command."
        )
    upload = Upload(project=project, name=storable(Path(file.name or "upload").name)[:255])
    suffix = ".jsonl" if ".json" in upload.name.lower() else ""
    upload.file.save(f"uploads/{uuid4().hex}{suffix}", file)
    try:
        yield upload
    except Exception:
        discard(Upload.objects.filter(pk=upload.pk))
        raise


def of(job: Job) -> Upload:
    if job.upload is None:
        raise Conflict(GONE)
    return job.upload


def path(job: Job, named: str) -> Path | None:
    """Return the path of the job's upload on this machine, or else of the file that its command `named`."""
    if job.upload:
        _forget_old_copies()
        return storage.fetched(job.upload.file.name or "", job.upload)
    return Path(named) if named else None


def _forget_old_copies() -> None:
    """Delete this machine's copies of uploads that another machine has deleted from the bucket."""
    for copy in (settings.MEDIA_ROOT / "uploads").glob("*") if storage.in_a_bucket() else ():
        if copy.suffix != ".partial" and not Upload.objects.filter(file=f"uploads/{copy.name}").exists():
            copy.unlink(missing_ok=True)


def discard(uploads: QuerySet[Upload]) -> None:
    """Delete those of `uploads` that no job is reading, or waits to read."""
    for upload in list(uploads.exclude(jobs__state__in=[Job.State.QUEUED, Job.State.RUNNING])):
        storage.delete(upload.file.name or "")
        upload.delete()


def sweep() -> None:
    discard(Upload.objects.filter(created_at__lt=timezone.now() - KEPT_FOR))
