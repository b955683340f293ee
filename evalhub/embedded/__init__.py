"""EvalHub's own PostgreSQL and Valkey, and the supervisor behind `evalhub up`. Nothing here imports Django."""


class ServerError(Exception):
    """A server could not be installed or started. The message is one line, written for the operator."""
