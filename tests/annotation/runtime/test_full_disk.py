import errno
import shutil

import pytest
from django.core.management import call_command
from django.db import OperationalError, connection

from annotation.domain.exchange import exporting, importing
from annotation.domain.jobs import job_queue
from annotation.domain.labeling import leasing
from tests.world import execute, sums, write_rows


def fill_a_file(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def fill_the_database(*_, **__):
    """Raise the driver's own error."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("DO $$ BEGIN RAISE disk_full USING MESSAGE = 'could not extend file'; END $$")
        cursor.execute("PRAGMA max_page_count = 1")
        try:
            cursor.execute("CREATE TABLE filler AS SELECT zeroblob(20000000)")
        finally:
            cursor.execute("PRAGMA max_page_count = 1000000000")


@pytest.mark.django_db(transaction=True)
def test_pages_the_api_jobs_and_commands_name_a_full_disk(world, monkeypatch, tmp_path):
    path = write_rows(tmp_path / "rows.jsonl", sums(1))
    request = importing.parameters("rows", importing.Options(), str(path)).model_dump(mode="json")
    for fill in (fill_a_file, fill_the_database):
        for module, name in ((leasing, "take"), (exporting, "records"), (importing, "import_entries")):
            monkeypatch.setattr(module, name, fill)
        browser, api = world.client(world.admin), world.api(world.labeler)
        browser.raise_request_exception = api.client.raise_request_exception = False
        for response in (browser.get(world.url("export"), {"format": "trl"}), api.next()):
            assert (response.status_code, "disk is full" in response.text) == (503, True)

        job = importing.IMPORT.build(world.project, importing.ImportRequest(**request))
        job.save()
        with pytest.raises((OSError, OperationalError)):
            execute(job_queue.claim(job.pk))
        job.refresh_from_db()
        assert (job.state, "disk is full. Free some space" in job.error) == ("failed", True)
        with pytest.raises(SystemExit, match=r"disk is full\. Free some space"):
            call_command("export", project="sums")


def test_the_health_check_fails_while_the_disk_is_full(db, client, monkeypatch):
    usage = shutil.disk_usage(".")
    with monkeypatch.context() as full:
        full.setattr(shutil, "disk_usage", lambda path: usage._replace(free=4096))
        response = client.get("/healthz")
    assert (response.status_code, response.json()) == (503, {"status": "disk full"})
    assert client.get("/healthz").status_code == 200
