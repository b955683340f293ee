"""Run EvalHub's commands in the test's own process and database."""

import io
import json

from django.core.management import call_command


def run_json(*arguments):
    output = io.StringIO()
    call_command(*map(str, arguments), "--json", stdout=output, stderr=io.StringIO())
    return json.loads(output.getvalue())


def read_jsonl(path):
    with path.open() as lines:
        return [json.loads(line) for line in lines]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
