from collections.abc import Sequence
from typing import Any, TypeVar, cast

from django.db import connection
from django.db.models import Model

Row = TypeVar("Row", bound=Model)


def select(table: type[Row], clauses: str, *parameters: object) -> list[Row]:
    """For the paths that a person or a live answer waits on, where building a query takes longer than running it."""
    return list(table._default_manager.raw(f"SELECT * FROM {table._meta.db_table} {clauses}", parameters))


def execute(statement: str, *parameters: object) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, cast(Any, parameters))
        return cursor.fetchall() if cursor.description else []


def save_locked(rows: Sequence[Row], fields: Sequence[str]) -> None:
    """Update rows that this transaction has locked. An upsert is many times quicker to build than `bulk_update`."""
    if rows:
        manager = type(rows[0])._default_manager
        manager.bulk_create(rows, update_conflicts=True, unique_fields=["id"], update_fields=fields, batch_size=1000)
