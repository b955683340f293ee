import gc


def settle_heap() -> None:
    """Call once a long-lived process has imported its code.

    Left alone, Python's collector walks every module's objects again and again during bulk work, and each full pass
    stalls all threads for a tenth of a second.
    """
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
