"""Backups are PostgreSQL's own archives, so `pg_restore` reads them too."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone
from psycopg import sql
from psycopg.conninfo import make_conninfo

from evalhub.core.errors import UserError
from evalhub.embedded.home import create, home
from evalhub.embedded.programs import POSTGRES_MAJOR, program
from evalhub.embedded.servers import embedded_names
from evalhub.operations.database import connect

AUTOMATIC_BACKUPS_KEPT = 3
DEADLOCK_TRIES = 3
# A database with no row in any of these holds nothing that anyone would miss.
TABLES_WORTH_KEEPING = ("accounts_user", "judges_rubric", "traffic_item")

EMPTY_THE_DATABASE = """
SET client_min_messages = error;
BEGIN;
CREATE TEMPORARY TABLE ids_used AS SELECT schemaname, sequencename, last_value FROM pg_sequences;
DO $$ DECLARE doomed text; BEGIN
    PERFORM pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND usename = current_user AND pid <> pg_backend_pid()
        AND state <> 'idle' AND wait_event IS DISTINCT FROM 'advisory';
    SELECT string_agg(quote_ident(tablename), ', ') INTO doomed FROM pg_tables WHERE schemaname = current_schema();
    IF doomed IS NOT NULL THEN EXECUTE 'DROP TABLE ' || doomed || ' CASCADE'; END IF;
    FOR doomed IN SELECT oid::regprocedure FROM pg_proc WHERE pronamespace = current_schema()::regnamespace
        AND oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')
    LOOP EXECUTE 'DROP ROUTINE IF EXISTS ' || doomed || ' CASCADE'; END LOOP;
END $$;
"""
CHECK_AND_COMMIT = sql.SQL("""
RESET search_path;
DO $$ BEGIN
    IF to_regclass('traffic_item') IS NULL THEN RAISE 'it is not a backup of EvalHub'; END IF;
    IF EXISTS (SELECT FROM django_migrations WHERE app = ANY({apps}) AND app || '.' || name <> ALL({migrations})) THEN
        RAISE 'it comes from a newer release, so upgrade EvalHub first';
    END IF;
END $$;
-- No id is given out twice, or a reply that a worker still awaits could be stored for another item.
SELECT setval(format('%I.%I', schemaname, sequencename), ids_used.last_value)
    FROM ids_used JOIN pg_sequences restored USING (schemaname, sequencename)
    WHERE schemaname = current_schema() AND ids_used.last_value > coalesce(restored.last_value, 0);
COMMIT;
""")


def back_up(path: Path | None = None, *, label: str = "backup") -> Path:
    """Write one consistent snapshot, without holding up the site. The file appears only once it is whole."""
    path = path or create(home() / "backups")
    if path.is_dir():
        path /= f"{label}-{timezone.now():%Y%m%dT%H%M%S.%fZ}.dump"
    if not path.parent.is_dir():
        raise UserError(f"The folder {path.parent} does not exist.")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".backup-") as folder:
        draft = Path(folder) / path.name
        draft.touch(mode=0o600)
        target, env = _target()
        options = ["--format=custom", "--exclude-table-data=django_session", "--file", str(draft)]
        dump = subprocess.run([_tool("pg_dump"), *options, target], env=env, capture_output=True, text=True)
        if dump.returncode:
            raise UserError(f"The backup failed: {_cause(dump.stderr)}")
        return draft.replace(path)


def back_up_before(event: str) -> Path:
    """An automatic backup. Only the last few for each kind of event are kept."""
    path = back_up(label=f"before-{event}")
    for old in sorted(path.parent.glob(f"before-{event}-*.dump"))[:-AUTOMATIC_BACKUPS_KEPT]:
        old.unlink()
    return path


def holds_data() -> bool:
    tables = set(connection.introspection.table_names()).intersection(TABLES_WORTH_KEEPING)
    with connect() as database:
        return any(database.execute(f"SELECT FROM {table} LIMIT 1").rowcount for table in tables)


def holds_other_tables() -> bool:
    """Those of another program that shares the database, which a restore would drop with ours."""
    return not set(connection.introspection.table_names()) <= {
        "django_migrations",
        *connection.introspection.django_table_names(),
    }


def replace_database(archive: IO[bytes]) -> None:
    """Swap the whole database for a backup in one transaction, so that a failure changes nothing."""
    for _ in range(DEADLOCK_TRIES):  # A running site may take one table while this takes another.
        failure = _load(archive)
        if "deadlock" not in failure:
            break
    if failure:
        raise UserError(f"Could not restore {archive.name}: {failure}. Nothing was changed.")


def _load(archive: IO[bytes]) -> str:
    """Run the archive's SQL through psql, and return what went wrong, if anything."""
    known = MigrationLoader(None)
    ending = CHECK_AND_COMMIT.format(
        apps=sorted(known.migrated_apps), migrations=[f"{app}.{name}" for app, name in known.disk_migrations]
    )
    target, env = _target()
    archive.seek(0)
    unpack = [_tool("pg_restore"), "--no-owner", "--no-privileges", "--no-comments", "--file=-"]
    run = [_tool("psql"), "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", target]
    pipe = subprocess.PIPE
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        with (
            suppress(BrokenPipeError),  # psql has stopped at an error, and said why.
            subprocess.Popen(unpack, stdin=archive, stdout=pipe, stderr=errors) as reader,
            subprocess.Popen(run, env=env, stdin=pipe, stdout=subprocess.DEVNULL, stderr=errors) as psql,
        ):
            assert reader.stdout
            assert psql.stdin
            psql.stdin.write(EMPTY_THE_DATABASE.encode())
            for line in reader.stdout:
                if line.startswith(b"SET transaction_timeout"):  # Servers older than 17 don't know it.
                    break
                psql.stdin.write(line)
            shutil.copyfileobj(reader.stdout, psql.stdin)
            if reader.wait() == 0:
                psql.stdin.write(ending.as_bytes())
        errors.seek(0)
        return _cause(errors.read()) if reader.returncode or psql.returncode else ""


def _target() -> tuple[str, dict[str, str]]:
    """The database as libpq's tools take it. The password stays out of the command line, which others can read."""
    parameters = {
        name: value for name, value in connection.get_connection_params().items() if isinstance(value, str | int)
    }
    password = parameters.pop("password", None)
    env = {**os.environ, "PGPASSWORD": str(password)} if password else dict(os.environ)
    return f"--dbname={make_conninfo('', **parameters)}", env


def _tool(name: str) -> str:
    """With an outside database, the machine's own tool will do if it is recent enough for any of our archives."""
    if "postgres" not in embedded_names() and (own := shutil.which(name)):
        version = re.search(r"\d+", subprocess.run([own, "--version"], capture_output=True, text=True).stdout)
        if version and int(version[0]) >= POSTGRES_MAJOR:
            return own
    return str(program(name))


def _cause(output: str) -> str:
    found = re.search(r"(?:error|fatal): +(.+)", output, re.IGNORECASE)
    return found[1].rstrip(".") if found else "the file ends early or is damaged"
