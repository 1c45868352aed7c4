"""Helping PostgreSQL to answer the counts on pages from the covering indexes."""

from typing import Any

from django.db import connections, models
from django.db.backends.signals import connection_created
from django.dispatch import receiver

# Its defaults suit spinning disks and long reports. With them it scans whole tables, in several processes.
SESSION = "SET random_page_cost = 1.1; SET max_parallel_workers_per_gather = 0; SET jit = off"


@receiver(connection_created)
def _configure(connection: Any, **_: Any) -> None:
    if connection.vendor == "postgresql":
        connection.connection.execute(SESSION)


def update_statistics(*tables: type[models.Model]) -> None:
    """Have PostgreSQL measure and vacuum tables that have just grown, which by itself it does a minute later.

    Until then it plans for nearly empty tables, and cannot count from an index without reading the rows.
    """
    connection = connections["default"]
    if connection.vendor == "postgresql":
        names = ", ".join(connection.ops.quote_name(table._meta.db_table) for table in tables)
        # VACUUM cannot run in a transaction.
        command = "ANALYZE (" if connection.in_atomic_block else "VACUUM (ANALYZE, TRUNCATE false, "
        with connection.cursor() as cursor:
            cursor.execute(f"{command}SKIP_LOCKED) {names}")
