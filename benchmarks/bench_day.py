"""One design day, sent as fast as `evalhub up` takes it. Then fresh traffic in real time, during a rescoring."""

import random
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx2
import numpy as np
from pydantic_core import to_json

from benchmarks.gauges import Gauges, bytes_in
from benchmarks.generated import record
from benchmarks.inside import inside
from benchmarks.rows import Row
from benchmarks.slow_model import slow_model
from benchmarks.stocked import api_client, session_client, stocked
from tests.installation import Installation

DESIGN_DAY, BATCH = 1_000_000, 1000
PROMISED_SECONDS = 600
LABEL_SECONDS = 8
# The default. With a 1 s model it makes the rescoring last far longer than fresh traffic may wait.
RESCORING_CONCURRENCY = 16
_WAITING = """
    SELECT EXISTS (SELECT FROM traffic_arrival) OR EXISTS (SELECT FROM sampling_undrawn)
        OR EXISTS (SELECT FROM judges_judgment WHERE status = 'pending' AND purpose = 'live')
"""
_DELAYS = """
    SELECT extract(epoch FROM decided_at - received_at)::float8
    FROM judges_verdict JOIN traffic_item item ON item.id = item_id
    WHERE starts_with(external_id, %s) AND status = 'scored'
"""


def measure(quick: bool) -> Iterator[Row]:
    with slow_model(1) as url, stocked(3000 if quick else 30_000, judge_url=url, concurrency=500) as (home, made):
        home.env["EVALHUB_JUDGING_WORKERS"] = "2"
        site_url = home.up().url
        with api_client(site_url, made["token"]) as product:
            yield from _day(home, product, made, 900 if quick else DESIGN_DAY)
            yield from _rescoring(home, product, 10 if quick else 60)


def _day(home: Installation, product: httpx2.Client, made: dict[str, Any], answers: int) -> Iterator[Row]:
    stop, gauges, size_before = threading.Event(), Gauges(home), _database_bytes(home)
    with ThreadPoolExecutor(len(made["annotators"]) + 1) as pool:
        watch = pool.submit(gauges.watch, stop)
        people = [pool.submit(_label, str(product.base_url), one, made["queue"], stop) for one in made["annotators"]]
        try:
            started = time.monotonic()
            for first in range(0, answers, BATCH):
                _send(product, "day", range(first, min(first + BATCH, answers)))
            sent = time.monotonic() - started
            _wait_until_judged(home)
            taken = time.monotonic() - started
        finally:
            stop.set()
        watch.result()
        saves = [seconds * 1000 for person in people for seconds in person.result()]
    delays = _delays(home, "day")
    [(cells,)] = home.sql("SELECT count(DISTINCT (tenant, intent_class)) FROM judges_verdict")
    [(labels,)] = home.sql("SELECT count(*) FROM calibration_label WHERE queue_id = %s", [made["queue"]])
    assert labels == len(saves)
    yield Row(
        f"Design day: {answers:,} answers in {cells:,} cells, {len(delays):,} of them judged",
        f"{taken:.0f} s, of which {sent:.0f} s sending",
        "a day: 86,400 s",
        86_400 / taken,
    )
    yield Row("Design day: arrival to verdict", _spread(delays, "s"))
    yield Row(f"Design day: saving each of {labels:,} labels, by {len(people)} simulated people", _spread(saves, "ms"))
    used = ", ".join(f"{role} {seconds}" for role, seconds in gauges.processor_seconds.most_common())
    yield Row("Design day: processor seconds", used)
    yield Row("Design day: peak memory of all processes", f"{gauges.peak_memory / 1e9:.2f} GB")
    grown, folder = _database_bytes(home) - size_before, bytes_in(home.home)
    yield Row("Design day: disk", f"{grown / 1e9:.2f} GB of tables; {folder / 1e9:.2f} GB with the write-ahead log")


def _rescoring(home: Installation, product: httpx2.Client, seconds: int) -> Iterator[Row]:
    home.sql("UPDATE judges_judge SET concurrency = %s", [RESCORING_CONCURRENCY])
    total = inside(home, "benchmarks.jobs.promote")
    each_second = round(DESIGN_DAY / 86_400)
    for second in range(seconds):
        _send(product, "fresh", range(second * each_second, (second + 1) * each_second))
        time.sleep(1)
    _wait_until_judged(home)
    [(rescored,)] = home.sql("SELECT count(*) FROM judges_judgment WHERE purpose = 'rescoring' AND status = 'scored'")
    delays = _delays(home, "fresh")
    assert rescored, "The rescoring never began."
    yield Row(
        f"Arrival to verdict of {len(delays):,} fresh answers, with {total - rescored:,} of {total:,} still to rescore",
        _spread(delays, "s"),
        f"the promise: {PROMISED_SECONDS} s",
        max(delays) / PROMISED_SECONDS,
        at_most=1,
    )


def _send(product: httpx2.Client, prefix: str, numbers: range) -> None:
    body = to_json({"items": [record(number, prefix) for number in numbers]})
    reply = product.post("/api/v1/traffic", content=body, headers={"Content-Type": "application/json"})
    assert reply.raise_for_status().json()["imported"] == len(numbers)


def _label(url: str, person: dict[str, Any], queue: int, stop: threading.Event) -> list[float]:
    """Labels at a person's pace until told to stop. Returns how long each save took."""
    dice, saves = random.Random(person["id"]), []
    message = {"person": person["id"], "tab": str(uuid.uuid4()), "decisions": []}
    with session_client(url, person) as browser:
        browser.get("/label/").raise_for_status()
        browser.headers["X-CSRFToken"] = browser.cookies["csrftoken"]
        while True:
            started = time.perf_counter()
            reply = browser.post(f"/label/{queue}/exchange/", json=message).raise_for_status().json()
            assert not reply["refused"]
            saves += [time.perf_counter() - started] * len(message["decisions"])
            if stop.wait(dice.uniform(0.5, 1.5) * LABEL_SECONDS):
                return saves
            message["holding"] = [task["id"] for task in reply["hand"]]
            message["decisions"] = [
                {"key": str(uuid.uuid4()), "task": task, "choice": dice.choice("12345")}
                for task in message["holding"][:1]
            ]


def _wait_until_judged(home: Installation) -> None:
    while home.sql(_WAITING)[0][0]:
        time.sleep(1)


def _delays(home: Installation, prefix: str) -> list[float]:
    return [seconds for (seconds,) in home.sql(_DELAYS, [f"{prefix}-"])]


def _database_bytes(home: Installation) -> int:
    return home.sql("SELECT pg_database_size(current_database())")[0][0]


def _spread(values: list[float], unit: str) -> str:
    middle, high, most = np.percentile(values, [50, 95, 100])
    return f"p50 {middle:,.0f}, p95 {high:,.0f}, longest {most:,.0f} {unit}"
