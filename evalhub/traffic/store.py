"""Stores validated records, each once, and tells their consumers in the same transaction."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db import connection, transaction
from django.utils import timezone
from psycopg.types.json import Jsonb
from pydantic_core import to_json

from evalhub.traffic import arrivals
from evalhub.traffic.models import Item
from evalhub.traffic.records import Record
from evalhub.traffic.redaction import Redaction

DEFAULT_TENANT: str = Item._meta.get_field("tenant").default
DEFAULT_INTENT: str = Item._meta.get_field("intent_class").default

_COLUMNS = {
    "external_id": "text",
    "timestamp": "timestamptz",
    "tenant": "text",
    "intent_class": "text",
    "model": "text",
    "query": "text",
    "response": "text",
    "response_b": "text",
    "model_b": "text",
    "contexts": "jsonb",
    "reference": "text",
    "history": "jsonb",
    "query_type": "text",
    "latency_ms": "float8",
    "response_tokens": "int4",
    "tool_calls": "int4",
    "tool_failures": "int4",
    "safety_triggered": "bool",
    "metadata": "jsonb",
}
_NAMES = ", ".join(_COLUMNS)
_TABLE = Item._meta.db_table
_PREPARE = f"""
    CREATE TEMPORARY TABLE IF NOT EXISTS incoming_item
        (place int4, {", ".join(f"{name} {column_type}" for name, column_type in _COLUMNS.items())})
        ON COMMIT DELETE ROWS;
    DELETE FROM incoming_item
"""
# Rows go in sorted by id, so that overlapping batches can't deadlock, but are numbered in the order they were sent.
_INSERT = f"""
    INSERT INTO {_TABLE} (id, {_NAMES})
    SELECT (SELECT array_agg(nextval('{_TABLE}_id_seq')) FROM generate_series(1, %s))[place], {_NAMES}
    FROM incoming_item
    ON CONFLICT (external_id) DO NOTHING
    RETURNING external_id, id
"""


@dataclass(frozen=True)
class Stored:
    ids: list[str]
    """The id of each record, in order."""
    new: dict[str, int]
    """The primary key of each item that was not there before, by its id."""


def store(records: Sequence[Record], consumers: Sequence[str] = arrivals.ITEM_CONSUMERS) -> Stored:
    """Redacts, if the policy says so. Of records that share an id, the first is kept."""
    ids = [record.id or record.content_id() for record in records]
    if not ids:
        return Stored([], {})
    first: dict[str, tuple[int, Record]] = {}
    for item_id, record in zip(ids, records, strict=True):
        first.setdefault(item_id, (len(first) + 1, record))
    redaction, now = Redaction.load(), timezone.now()
    rows = [_row(place, item_id, redaction.record(record), now) for item_id, (place, record) in sorted(first.items())]
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        cursor.execute(_PREPARE)
        with connection.wrap_database_errors, cursor.copy("COPY incoming_item FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["int4", *_COLUMNS.values()])
            for row in rows:
                copy.write_row(row)
        cursor.execute(_INSERT, [len(rows)])
        new = dict(cursor.fetchall())
        arrivals.announce(sorted(new.values()), consumers)
    return Stored(ids, new)


def _row(place: int, item_id: str, record: Record, now: datetime) -> tuple[Any, ...]:
    fields = record.__dict__
    return (
        place,
        item_id,
        record.timestamp or now,
        record.tenant or DEFAULT_TENANT,
        record.intent_class or DEFAULT_INTENT,
        record.model,
        record.query,
        record.response,
        fields.get("response_b"),
        fields.get("model_b", ""),
        Jsonb(record.contexts, to_json),
        record.reference,
        Jsonb(record.history, to_json),
        record.query_type,
        record.latency_ms,
        record.response_tokens,
        record.tool_calls,
        record.tool_failures,
        record.safety_triggered,
        Jsonb(record.metadata, to_json),
    )
