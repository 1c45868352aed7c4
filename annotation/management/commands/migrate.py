import sys
from typing import Any

from django.core.management.commands import migrate
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from annotation.site import database
from rewardmodel.core.errors import Refusal


class Command(migrate.Command):
    """Refuses a database from a later release. Django's own command would let an old image start on it."""

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            database.require_not_later(MigrationLoader(connection))
        except Refusal as refusal:
            sys.exit(f"stepmark: {refusal}")
        super().handle(*args, **options)
