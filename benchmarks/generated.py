"""Generated traffic: records of about 2 KB, over 1,000 cells of very different sizes."""

import random
from typing import Any

TENANTS, INTENTS = 50, 20
QUERY_CHARS, RESPONSE_CHARS, PASSAGE_CHARS = 120, 700, 1000


def _prose(words: int) -> str:
    """Made-up words with Zipf's frequencies, so that it compresses about as badly as English does."""
    dice = random.Random(0)
    vocabulary = ["".join(dice.choices("eeettaaooiinnsshrdlcumwfgypb", k=dice.randint(2, 9))) for _ in range(5000)]
    return " ".join(dice.choices(vocabulary, [1 / rank for rank in range(1, 5001)], k=words))


PROSE = _prose(30_000)


def record(number: int, prefix: str = "sent") -> dict[str, Any]:
    dice = random.Random(number)

    def text(length: int) -> str:
        start = dice.randrange(len(PROSE) - length)
        return PROSE[start : start + length]

    return {
        "id": f"{prefix}-{number}",
        "tenant": f"tenant-{int(dice.random() ** 2 * TENANTS)}",
        "intent_class": f"intent-{int(dice.random() ** 2 * INTENTS)}",
        "model": "generated",
        "query": text(QUERY_CHARS),
        "response": text(RESPONSE_CHARS),
        "contexts": [text(PASSAGE_CHARS)],
        "latency_ms": dice.randrange(300, 3000),
        "response_tokens": RESPONSE_CHARS // 4,
    }
