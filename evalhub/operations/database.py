"""Connections outside Django's pool."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from django.db import OperationalError, connection


def connect() -> psycopg.Connection:
    """Fails at once, and says why. The pool would wait out its timeout and then hide the cause."""
    try:
        return psycopg.connect(**{"connect_timeout": 5, **connection.get_connection_params()}, autocommit=True)
    except psycopg.OperationalError as error:
        raise OperationalError(str(error).partition("\n")[0]) from error


def disconnect() -> None:
    connection.close()
    connection.close_pool()  # type: ignore[attr-defined]


@contextmanager
def exclusively(name: str) -> Iterator[None]:
    """Wait until no other process, on any machine, is in a block of this name."""
    with connect() as holder:
        holder.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", [name])
        yield
