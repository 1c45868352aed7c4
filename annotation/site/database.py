"""Bringing the database up to date before a command uses it."""

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from filelock import FileLock

from rewardmodel.core.errors import Refusal


def require_not_later(loader: MigrationLoader) -> None:
    """Refuse a database that has migrations which this release does not know."""
    ours = {migration for migration in loader.applied_migrations if migration[0] == "annotation"}
    if not ours <= loader.disk_migrations.keys():
        raise Refusal("The database is from a later release of Stepmark. Upgrade to use it.")


def prepare(upgrade: bool = False) -> None:
    """Create or migrate the tables. A shared database is upgraded only when `upgrade` says so."""
    with FileLock(settings.HOME / "migrate.lock"):
        executor = MigrationExecutor(connection)
        require_not_later(executor.loader)
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return
        if executor.loader.applied_migrations and not (upgrade or settings.EMBEDDED_DATABASE):
            raise Refusal("The database is from an earlier version. Run `stepmark migrate` first.")
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
