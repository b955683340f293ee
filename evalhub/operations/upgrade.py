"""Bring the database's schema up to this release."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

SCHEMA_LOCK = 0x6576616C  # Any number that no other advisory lock uses.


def pending_migrations() -> list[str]:
    executor = MigrationExecutor(connection)
    return [str(migration) for migration, _ in executor.migration_plan(executor.loader.graph.leaf_nodes())]


def connect() -> psycopg.Connection:
    """A connection outside Django's pool, which would wait out its timeout and then hide why it failed."""
    try:
        return psycopg.connect(**{"connect_timeout": 10, **connection.get_connection_params()}, autocommit=True)
    except psycopg.OperationalError as error:
        raise OperationalError(str(error).partition("\n")[0]) from error


@contextmanager
def schema_lock() -> Iterator[None]:
    """One process at a time changes the schema, however many start together."""
    with connect() as holder:
        holder.execute("SELECT pg_advisory_lock(%s)", [SCHEMA_LOCK])
        yield


def migrate_if_needed() -> None:
    with schema_lock():
        if pending_migrations():
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
