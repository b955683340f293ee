"""Where an installation keeps its data, and the addresses of its servers."""

import hashlib
import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

DATABASE = "evalhub"
VALKEY_SOCKET = "valkey.sock"
# A socket's path holds 103 bytes on macOS and 107 on Linux, of which we add 23. libpq splits a host at commas.
_FIT_FOR_SOCKETS = re.compile(r"[\w./-]{1,80}", re.ASCII)


def home() -> Path:
    """The data folder: EVALHUB_HOME, else `evalhub` in the user's XDG data folder."""
    default = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share") / "evalhub"
    return Path(os.environ.get("EVALHUB_HOME") or default).expanduser().resolve()


def database_url() -> str:
    return os.environ.get("DATABASE_URL") or embedded_database_url(home())


def redis_url() -> str:
    return os.environ.get("REDIS_URL") or embedded_redis_url(home())


def embedded_database_url(folder: Path) -> str:
    """In django-environ's form for a socket, which libpq does not read."""
    return f"postgres://{DATABASE}@/{socket_root(folder) / 'postgres'}/{DATABASE}"


def embedded_redis_url(folder: Path) -> str:
    return f"unix://{socket_root(folder) / 'valkey' / VALKEY_SOCKET}?db=0"


def socket_root(folder: Path) -> Path:
    """The path by which clients reach `folder`: itself, or a short link that exists while its servers run."""
    if _FIT_FOR_SOCKETS.fullmatch(str(folder)):
        return folder
    # Not TMPDIR, which may itself be long, and may differ between two commands that share the folder.
    return Path(f"/tmp/evalhub-{os.geteuid()}") / hashlib.sha256(bytes(folder)).hexdigest()[:16]


def create(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def secret_key() -> str:
    """SECRET_KEY, else a key that is made once and kept in the home, readable by its owner alone."""
    if key := os.environ.get("SECRET_KEY"):
        return key
    path = home() / "secret_key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=create(home())) as draft:
            draft.write(secrets.token_urlsafe(64))
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):  # Another command got there first, and its key stands.
                path.hardlink_to(draft.name)
    return path.read_text().strip()
