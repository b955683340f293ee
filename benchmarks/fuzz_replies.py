"""Fuzz the reply reader with generated text: python -m benchmarks.fuzz_replies [RUNS]"""

import random
import sys
import time

from evalhub.stats.scales import SCALES
from judges.prompts import Subject
from judges.replies import read_score

PIECES = [
    *("<score>", "</score>", "<SCORE>", "<think>", "</think>", "<thinking>", "<score>5</score>", "<score>A</score>"),
    *("5", "2.5", "0", "-1", "nan", "1e9", "9" * 40, "٣", "B", "pass", "/", "\n", "\r\n", " ", "*", "```", ":", "\0"),
]


def generated(dice: random.Random) -> str:
    pieces = (dice.choice(PIECES) if dice.random() < 0.9 else chr(dice.randrange(0x110000)) for _ in range(12))
    return "".join(piece for piece in pieces if dice.random() < 0.5)


def main(runs: int) -> None:
    dice, scales, scored = random.Random(0), list(SCALES.values()), 0
    for _ in range(runs):
        reply, answer, scale = generated(dice), generated(dice), dice.choice(scales)
        subject = Subject("q", answer)
        score = read_score(reply, scale=scale, ordering=dice.choice(["AB", "BA"]), subject=subject)
        assert score is None or scale.minimum <= score <= scale.maximum, (reply, answer)
        assert read_score(answer, scale=scale, subject=subject) is None, answer
        scored += score is not None
    slowest = 0.0
    for piece in PIECES:
        flood = piece * (1_000_000 // len(piece)) + "\n<score>5</score>"
        started = time.process_time()
        read_score(flood, scale=scales[0], subject=Subject("q", flood))
        slowest = max(slowest, time.process_time() - started)
    print(f"{runs:,} replies, {scored:,} scored, no fault. The slowest million-character reply took {slowest:.2f} s.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
