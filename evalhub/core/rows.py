"""SQL for the paths that a person or a live answer waits on, where building and planning a query outlast running it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar, cast

import psycopg
from django.db import connection
from django.db.backends.utils import CursorWrapper
from django.db.models import Model

Row = TypeVar("Row", bound=Model)

_FEW = 50


def select(table: type[Row], clauses: str, *parameters: object) -> list[Row]:
    head, names, decoders = _layout(table)
    found = []
    for row in execute(f"{head} {clauses}", *parameters):
        values = [
            decode(value, None, connection) if decode else value for decode, value in zip(decoders, row, strict=True)
        ]
        found.append(table.from_db(connection.alias, names, values))
    return found


def execute(statement: str, *parameters: object, **named: object) -> list[tuple[Any, ...]]:
    # A plan that was settled for a few ids, or while its table was small, can be very slow for a large import.
    is_bulk = any(isinstance(value, list) and len(value) > _FEW for value in (*parameters, *named.values()))
    plain = is_bulk or connection.queries_logged  # Django's log can't read back a prepared statement.
    with connection.wrap_database_errors, connection.cursor() if plain else _preparing_cursor() as cursor:
        cursor.execute(statement, cast(Any, named or parameters))
        return cursor.fetchall() if cursor.rownumber is not None else []


def save_locked(rows: Sequence[Row], fields: Sequence[str]) -> None:
    """Update rows that this transaction has locked. An upsert is many times quicker to build than `bulk_update`."""
    if rows:
        manager = type(rows[0])._default_manager
        manager.bulk_create(rows, update_conflicts=True, unique_fields=["id"], update_fields=fields, batch_size=1000)


@contextmanager
def _preparing_cursor() -> Iterator[CursorWrapper]:
    """It binds values on the server, unlike the ORM's, so psycopg can prepare a statement that keeps coming."""
    connection.ensure_connection()
    database = connection.connection
    cursor: Any = psycopg.Cursor(database)
    # Left on, psycopg would also remember the ORM's last hundred statements, with all their values.
    database.prepare_threshold = 2
    try:
        yield connection.make_cursor(cursor)
    finally:
        cursor.close()
        database.prepare_threshold = None


@cache
def _layout(table: type[Model]) -> tuple[str, list[str], list[Any]]:
    """Columns are named, because a prepared `SELECT *` fails once a migration has added one."""
    fields = table._meta.concrete_fields
    columns = ", ".join(f'"{field.column}"' for field in fields)
    decoders = [getattr(field, "from_db_value", None) for field in fields]
    return f"SELECT {columns} FROM {table._meta.db_table}", [field.attname for field in fields], decoders
