"""A worker's calls in flight. A slot goes straight on to a spare judgment, without waiting for the database."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress

from judges.models import Judgment
from judges.runs.grading import Grader, subject_of
from judges.runs.leases import Use
from judges.runs.results import Graded

Call = tuple[Judgment, Grader]


class Slots:
    """Its threads share only the deques, whose appends and pops are atomic. It touches no table."""

    def __init__(self, most: int) -> None:
        self._pool = ThreadPoolExecutor(most, thread_name_prefix="judge")
        self._judge_of: dict[Future[None], int] = {}
        self._spares: dict[int, deque[Call]] = defaultdict(deque)
        self._results: deque[Graded] = deque()

    def __len__(self) -> int:
        return len(self._judge_of)

    def start(self, judgment: Judgment, grader: Grader) -> None:
        slot = self._pool.submit(self._work, (judgment, grader), self._spares[judgment.judge_id])
        self._judge_of[slot] = judgment.judge_id

    def add_spare(self, judgment: Judgment, grader: Grader) -> None:
        self._spares[judgment.judge_id].append((judgment, grader))

    def collect(self) -> list[Graded]:
        """Free the slots that have ended, and give what has come back since the last time."""
        for slot in [slot for slot in self._judge_of if slot.done()]:
            del self._judge_of[slot]
            slot.result()
        return [self._results.popleft() for _ in range(len(self._results))]

    def uses(self, pace: Counter[int]) -> dict[int, Use]:
        """A judge is given as many spares as it has lately answered in a turn, so a slow one gets hardly any."""
        return {
            judge: Use(slots, max(0, min(slots, pace[judge]) - len(self._spares[judge])))
            for judge, slots in Counter(self._judge_of.values()).items()
        }

    def drop_spares(self, failing: set[int]) -> Iterator[Judgment]:
        """Those of these judges, and those that no slot is left to take."""
        for judge in self._spares.keys() - (set(self._judge_of.values()) - failing):
            with suppress(IndexError):
                while True:
                    yield self._spares[judge].pop()[0]

    def wait(self, seconds: float) -> None:
        wait(self._judge_of, timeout=seconds, return_when=FIRST_COMPLETED)

    def close(self) -> None:
        """After an interruption nobody would store a reply, so no further call may start."""
        for spares in self._spares.values():
            spares.clear()
        self._pool.shutdown()

    def _work(self, call: Call, spares: deque[Call]) -> None:
        while True:
            judgment, grader = call
            attempt = grader.grade(subject_of(judgment.item), judgment.ordering, cut_offs=judgment.cut_off)
            self._results.append(Graded(judgment, grader, attempt))
            if attempt.error:
                return
            try:
                call = spares.popleft()
            except IndexError:
                return
