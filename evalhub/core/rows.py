from collections.abc import Sequence
from typing import TypeVar

from django.db.models import Model

Row = TypeVar("Row", bound=Model)


def save_locked(rows: Sequence[Row], fields: Sequence[str]) -> None:
    """Update rows that this transaction has locked. An upsert is many times quicker to build than `bulk_update`."""
    if rows:
        manager = type(rows[0])._default_manager
        manager.bulk_create(rows, update_conflicts=True, unique_fields=["id"], update_fields=fields, batch_size=1000)
