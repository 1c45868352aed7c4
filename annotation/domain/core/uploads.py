"""A file that a job reads: uploaded, or named by a command."""

import tarfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryFile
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
    _check_size(file.size)
    upload = Upload(project=project, name=storable(Path(file.name or "upload").name)[:255])
    suffix = ".jsonl" if ".json" in upload.name.lower() else ""
    upload.file.save(f"uploads/{uuid4().hex}{suffix}", file)
    try:
        yield upload
    except Exception:
        discard(Upload.objects.filter(pk=upload.pk))
        raise


def _check_size(size: int) -> None:
    if size > MAX_UPLOAD:
        raise Refusal(
            f"Uploads stop at {MAX_UPLOAD // 10**9} GB. Pack the file with gzip, or use the command."
        )


@contextmanager
def bundled(files: Sequence[File]) -> Iterator[File]:
    """One file as it is, or several as a tar archive, so that a job has a single upload."""
    if len(files) == 1:
        yield files[0]
        return
    _check_size(sum(file.size for file in files))
    names = [Path(file.name or "upload").name for file in files]
    copies = Counter(names)
    with TemporaryFile(dir=settings.HOME) as bundle:
        with tarfile.open(fileobj=bundle, mode="w") as archive:
            for number, (name, file) in enumerate(zip(names, files, strict=True), start=1):
                member = tarfile.TarInfo(f"{number}/{name}" if copies[name] > 1 else name)
                member.size = file.size
                archive.addfile(member, file)
        whole = File(bundle, name_for(names))
        whole.size = bundle.tell()
        yield whole


def name_for(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]:.200} and {len(names) - 1:,} more"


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
