"""Install PostgreSQL and Valkey from conda-forge, once per machine, and choose the account that runs them."""

import asyncio
import os
import pwd
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from evalhub.embedded import ServerError
from evalhub.embedded.locks import locked

# A data folder opens only under the major version that made it.
POSTGRES_MAJOR = 18
PACKAGES = [f"postgresql {POSTGRES_MAJOR}.*", "valkey-server >=8"]
ACCOUNT = "evalhub-db"


def programs_folder() -> Path:
    if chosen := os.environ.get("EVALHUB_PROGRAMS"):
        return Path(chosen).expanduser().resolve()
    if os.geteuid() == 0:
        return Path("/var/cache/evalhub")  # The servers' account can't reach anything under /root.
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "evalhub"


def program(name: str) -> Path:
    """The path of `postgres`, `pg_dump`, `valkey-server` or another of their tools, installed on first use."""
    prefix = programs_folder() / f"postgres-{POSTGRES_MAJOR}"
    finished = prefix / ".installed"
    if not finished.exists():
        umask = os.umask(0o022)
        try:
            prefix.parent.mkdir(parents=True, exist_ok=True)
            with locked(prefix.parent / "install.lock"):
                if not finished.exists():
                    _install(prefix)
                    finished.touch()
        finally:
            os.umask(umask)
    return prefix / "bin" / name


def _install(prefix: Path) -> None:
    import rattler

    async def download() -> None:
        gateway = rattler.Gateway(cache_dir=downloads)
        records = await rattler.solve(
            [channel], PACKAGES, gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)

    channel = os.environ.get("EVALHUB_CONDA_CHANNEL") or "conda-forge"
    downloads = prefix.parent / "downloads"
    if sys.stderr.isatty():
        print(f"Installing PostgreSQL and Valkey in {prefix}, once.", file=sys.stderr)
    # Packages record where they are installed, so this can't be built elsewhere and moved into place.
    shutil.rmtree(prefix, ignore_errors=True)
    try:
        with ThreadPoolExecutor(1) as own_thread:  # The caller's thread may already run an event loop.
            own_thread.submit(asyncio.run, download()).result()
    except Exception as error:  # rattler's errors share no base class.
        raise ServerError(
            f"Could not install PostgreSQL and Valkey from {channel} ({error}). "
            "Check the network, or set DATABASE_URL and REDIS_URL to servers of your own."
        ) from error
    finally:
        shutil.rmtree(downloads, ignore_errors=True)


def server_account() -> pwd.struct_passwd | None:
    """PostgreSQL refuses to run as root, so root gets a system account for the servers. Other users need none."""
    if os.geteuid() != 0:
        return None
    with suppress(KeyError):
        return pwd.getpwnam(ACCOUNT)
    useradd = shutil.which("useradd") or "/usr/sbin/useradd"
    options = ["--system", "--no-create-home", "--home-dir", "/nonexistent", "--shell", "/usr/sbin/nologin"]
    try:
        # Two useradds at once can each make the account, with different ids.
        with locked(Path("/run/evalhub-account.lock")):
            # The exit status is not the test: a second command may have made the account meanwhile.
            subprocess.run([useradd, *options, ACCOUNT], capture_output=True, check=False)
        return pwd.getpwnam(ACCOUNT)
    except (OSError, KeyError) as error:
        raise ServerError(
            f"Could not create the account {ACCOUNT} for the database. Create it, or run EvalHub as another user."
        ) from error
