"""Left alone, Python's collector walks every module's objects again and again, during imports and bulk work."""

import gc


def collect_less_often() -> None:
    gc.set_threshold(50_000, 20, 20)


def freeze_heap() -> None:
    """Call once a long-lived process has imported its code, or each full pass stalls all its threads."""
    gc.collect()
    gc.freeze()
