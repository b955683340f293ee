"""A network that has only loopback. Phoenix listens on every interface, and a page of Label Studio calls out."""

import ctypes
import fcntl
import multiprocessing
import os
import socket
import struct
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.rows import Row
from evalhub.embedded.programs import program

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def in_own_network(measure: Callable[..., Iterable[Row]], *arguments: Any) -> list[Row]:
    """Run `measure` in a new network namespace, which everything that it starts will share."""
    if sys.platform != "linux":
        sys.exit("The benchmarks that run another product need Linux, for its network namespaces.")
    program("postgres")  # Installs it, while there is a network.
    # A fork has one thread, as a new user namespace requires.
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(_rows, measure, *arguments).result()


def _rows(measure: Callable[..., Iterable[Row]], *arguments: Any) -> list[Row]:
    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET | (CLONE_NEWUSER if user else 0)):
        sys.exit(f"This machine does not allow a network namespace: {os.strerror(ctypes.get_errno())}.")
    if user:
        for name, text in {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}.items():
            Path("/proc/self", name).write_text(text)
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    return list(measure(*arguments))
