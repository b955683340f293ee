"""Speed and memory, each as a ratio to a peer or a limit that is measured in the same run.

A benchmark is a module `bench_NAME.py` with `measure(quick: bool) -> Iterable[Row]`. It gets a process of its own.
"""
