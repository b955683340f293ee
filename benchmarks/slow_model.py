"""A fake model that takes a fixed time, in a process of its own so that it shares no interpreter with a caller."""

import json
import multiprocessing
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection

from tests.fakes import Answer, FakeModel, ModelRequest

REASONING = "This reasoning is generated, and is as long as a real one. " * 5


@contextmanager
def slow_model(seconds: float) -> Iterator[str]:
    """Gives its base URL, for OpenAI's format."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(seconds, theirs), daemon=True)
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        ours.close()
        process.join()


def _serve(seconds: float, parent: Connection) -> None:
    def answer(request: ModelRequest) -> Answer:
        if request.schema:
            return Answer(json.dumps({"reasoning": REASONING, "groundedness": 0.9, "quality": 4}), delay=seconds)
        score = "1233444555"[zlib.crc32(request.variable.encode()) % 10]
        return Answer(f"{REASONING}\n<score>{score}</score>", delay=seconds)

    with FakeModel(answer) as model:
        model.requests = model.received = deque(maxlen=0)
        parent.send(model.base_url())
        parent.poll(None)
