"""How many items each stratum gives to a queue."""

from collections.abc import Mapping
from fractions import Fraction


def allocate(size: int, *, shares: Mapping[str, float], available: Mapping[str, int]) -> dict[str, int]:
    """Split `size` places in proportion to `shares`. A stratum that runs short hands its share to the others.

    Places go one at a time to the stratum furthest below its share (the Sainte-Laguë method). Every stratum that has
    items gets one before any gets a second, since a stratum with none in the queue could not be weighted.
    """
    places = dict.fromkeys(shares, 0)

    def claim(stratum: str) -> tuple[bool, Fraction, int]:
        held = places[stratum]
        return held == 0, Fraction(shares[stratum]) / (2 * held + 1), -held

    for _ in range(size):
        with_room = [stratum for stratum in shares if places[stratum] < available.get(stratum, 0)]
        if not with_room:
            break
        places[max(with_room, key=claim)] += 1
    return places
