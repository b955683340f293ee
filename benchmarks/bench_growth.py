"""Bulk work at ten times the size. Time leaves out start-up, and memory is the peak of EvalHub's process."""

import json
from collections.abc import Iterator
from functools import partial

from benchmarks.generated import record
from benchmarks.inside import inside
from benchmarks.rows import Row
from benchmarks.slow_model import slow_model
from benchmarks.stocked import stocked

RESCORED_ONE_IN = 15


def measure(quick: bool) -> Iterator[Row]:
    size = 300 if quick else 30_000
    with slow_model(0) as url:
        usual, tenfold = _costs(size, url), _costs(10 * size, url)
    for (title, small), (larger_title, large) in zip(usual.items(), tenfold.items(), strict=True):
        count = title.partition(" of ")[2].split()[0]
        for name, key, unit, most in (("time", "seconds", "{:.2f} s", 12), ("memory", "megabytes", "{:.0f} MB", 1.3)):
            yield Row(
                f"{larger_title}: {name}",
                unit.format(large[key]),
                f"of {count}: {unit.format(small[key])}",
                large[key] / small[key],
                at_most=most,
            )


def _costs(size: int, model_url: str) -> dict[str, dict[str, float]]:
    with stocked(0, judge_url=model_url) as (installation, _):
        source, exported = (installation.home.parent / name for name in ("in.jsonl", "out.jsonl"))
        with source.open("w") as file:
            file.writelines(f"{json.dumps(record(number))}\n" for number in range(size))
        command = partial(inside, installation, "benchmarks.jobs.cost_of_command")
        costs = {
            f"Import of {size:,} answers": command(arguments=["import", "traffic", str(source)]),
            f"Export of {size:,} answers": command(arguments=["export", "traffic", "--output", str(exported)]),
        }
        with exported.open("rb") as lines:
            assert sum(1 for _ in lines) == size
        inside(installation, "benchmarks.jobs.score_answers", rescored_one_in=RESCORED_ONE_IN)
        installation.sql("CHECKPOINT")
        return costs | {
            f"Queue draw out of {size:,} verdicts": inside(installation, "benchmarks.jobs.cost_of_draw"),
            f"Rescoring of {size // RESCORED_ONE_IN:,} answers": inside(
                installation, "benchmarks.jobs.cost_of_rescoring"
            ),
        }
