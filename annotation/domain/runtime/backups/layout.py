"""What writing and restoring agree on."""

from typing import Any

from django.apps.registry import Apps
from django.db import models
from pydantic import BaseModel

FORMAT = 1
MANIFEST = "manifest.json"
APPS = ("annotation", "knox")
# These tables hold only passing state, or nothing.
LEFT_OUT = ("worker", "sentform", "user_groups", "user_user_permissions")


class Table(BaseModel):
    columns: list[str]
    rows: int


class Manifest(BaseModel):
    format: int
    made_at: str
    migrations: list[tuple[str, str]]
    """The state of the tables. A later release restores into that state, and then migrates."""
    tables: dict[str, Table] = {}
    files: list[str] = []
    missing: list[str] = []
    """Files that were already lost when it was taken."""


def tables(apps: Apps) -> dict[str, Any]:
    found: list[type[models.Model]] = apps.get_models(include_auto_created=True)
    return {
        table._meta.db_table: table
        for table in found
        if table._meta.app_label in APPS and table._meta.model_name not in LEFT_OUT
    }


def table_entry(name: str) -> str:
    return f"tables/{name}.jsonl"


def file_entry(name: str) -> str:
    return f"files/{name}"
