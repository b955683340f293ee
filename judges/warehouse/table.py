"""The table `evaluation_results`."""

from itertools import islice
from typing import IO

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from judges.models import JudgeCall, Purpose

TABLE = "evaluation_results"
# Name, where it comes from, and its BigQuery type.
COLUMNS: list[tuple[str, str | Cast, str]] = [
    ("eval_id", Cast("eval_id", TextField()), "STRING"),
    ("query_id", "item__external_id", "STRING"),
    ("tenant_id", "tenant", "STRING"),
    ("intent_class", "intent_class", "STRING"),
    ("judge_model", "judge_model", "STRING"),
    ("prompt_version", "version__name", "STRING"),
    ("ordering", "ordering", "STRING"),
    ("raw_reasoning", "raw_reasoning", "STRING"),
    ("raw_score", "raw_score", "FLOAT64"),
    ("normalized_score", "normalized_score", "FLOAT64"),
    ("latency_ms", "latency_ms", "INT64"),
    ("created_at", "created_at", "TIMESTAMP"),
    # Version names repeat from one rubric to the next.
    ("rubric", "version__rubric__name", "STRING"),
]
ROWS_PER_GROUP = 2000


def evaluations() -> QuerySet[JudgeCall]:
    """Rewrites, bias probes and trials of drafts are left out: they are no version's score for a real answer."""
    return JudgeCall.objects.exclude(purpose__in=[Purpose.REWRITE, Purpose.PROBE, Purpose.TRIAL]).order_by("id")


def write_parquet(calls: QuerySet[JudgeCall], file: IO[bytes]) -> int:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {
        "STRING": pa.string(),
        "FLOAT64": pa.float64(),
        "INT64": pa.int64(),
        "TIMESTAMP": pa.timestamp("us", "UTC"),
    }
    schema = pa.schema([(name, types[kind]) for name, _, kind in COLUMNS])
    rows = calls.values_list(*(source for _, source, _ in COLUMNS)).iterator(ROWS_PER_GROUP)
    written = 0
    with pq.ParquetWriter(file, schema) as writer:
        while group := list(islice(rows, ROWS_PER_GROUP)):
            writer.write_table(pa.table(list(map(list, zip(*group, strict=True))), schema=schema))
            written += len(group)
    return written
