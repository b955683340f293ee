"""Judging by real workers, beside a loop on the same SDK that stores nothing; then from one worker to several."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from openai import OpenAI

from benchmarks.generated import record
from benchmarks.inside import inside
from benchmarks.rows import Row
from benchmarks.slow_model import slow_model
from benchmarks.stocked import stocked
from tests.installation import Installation

MODEL_SECONDS = 1
IN_FLIGHT = 100
WORKERS = (1, 2, 4)


def measure(quick: bool) -> Iterator[Row]:
    calls, each = (200, 100) if quick else (5000, 4000)
    with slow_model(MODEL_SECONDS) as url, stocked(0, judge_url=url, concurrency=IN_FLIGHT) as (installation, _):
        installation.up()
        _rate(installation, IN_FLIGHT)
        ours, theirs = _rate(installation, calls), _bare_rate(url, calls)
        yield Row(
            f"Judging, with a {MODEL_SECONDS} s model and {IN_FLIGHT} calls in flight",
            f"{ours:.1f} calls/s",
            f"a bare loop: {theirs:.1f} calls/s",
            ours / theirs,
            at_least=0.9,
        )

        installation.sql("UPDATE judges_judge SET concurrency = 1000")
        running, rates = 1, []
        for workers in WORKERS:
            for _ in range(workers - running):
                installation.start("worker", "judging")
            running = workers
            _rate(installation, 100 if quick else 1500)
            rates.append(_rate(installation, each))
            yield Row(
                f"Judging by {workers} worker{'s' * (workers > 1)}, with 1,000 calls allowed in flight",
                f"{rates[-1]:.0f} calls/s",
                f"one worker: {rates[0]:.0f} calls/s",
                rates[-1] / rates[0],
            )


def _rate(installation: Installation, calls: int) -> float:
    return calls / inside(installation, "benchmarks.jobs.judge_new_answers", count=calls)


def _bare_rate(url: str, calls: int) -> float:
    sdk = OpenAI(base_url=url, api_key="none")
    prompts = [str(record(number)) for number in range(calls)]

    def ask(prompt: str) -> object:
        return sdk.chat.completions.create(model="fake", messages=[{"role": "user", "content": prompt}])

    with ThreadPoolExecutor(IN_FLIGHT) as pool:
        list(pool.map(ask, prompts[:IN_FLIGHT]))
        started = time.perf_counter()
        list(pool.map(ask, prompts))
        return calls / (time.perf_counter() - started)
