"""Stores validated records, each once, and tells their consumers in the same transaction."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db import IntegrityError, connection, transaction
from django.utils import timezone
from psycopg.errors import UniqueViolation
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
_TABLE = Item._meta.db_table
_COPY = f"COPY {_TABLE} (id, {', '.join(_COLUMNS)}) FROM STDIN (FORMAT binary)"
_NUMBER_THE_NEW = f"""
    SELECT sent, nextval('{_TABLE}_id_seq') FROM json_array_elements_text(%s::json) AS sent
    WHERE (SELECT 1 FROM {_TABLE} WHERE external_id = sent) IS NULL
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
    redaction, now = Redaction.load(), timezone.now()
    first = dict(zip(reversed(ids), map(redaction.record, reversed(records)), strict=True))
    while True:
        try:
            with transaction.atomic(), connection.cursor() as cursor:
                cursor.execute(_NUMBER_THE_NEW, [to_json(list(dict.fromkeys(ids))).decode()])
                new = dict(cursor.fetchall())
                with connection.wrap_database_errors, cursor.copy(_COPY) as copy:
                    copy.set_types(["int8", *_COLUMNS.values()])
                    for item_id in sorted(new):  # In one order, so that overlapping batches can't deadlock.
                        copy.write_row(_row(new[item_id], item_id, first[item_id], now))
                arrivals.announce(sorted(new.values()), consumers)
            return Stored(ids, new)
        except IntegrityError as error:
            # Another request has just stored some of these, and the next try leaves them out.
            if not (isinstance(cause := error.__cause__, UniqueViolation) and _is_about_ids(cause)):
                raise


def _is_about_ids(violation: UniqueViolation) -> bool:
    return "external_id" in (violation.diag.constraint_name or "")


def _row(pk: int, item_id: str, record: Record, now: datetime) -> tuple[Any, ...]:
    fields = record.__dict__
    return (
        pk,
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
