"""The tests' own database is the source. To the installation, it is also an outside server."""

import io

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from evalhub.embedded.home import database_url, home
from evalhub.operations.upgrade import migrate_if_needed, pending_migrations
from evalhub.traffic.models import Item
from tests.commands import run_json
from tests.factories import make_item, make_items, make_judge, make_labels, make_rubric, make_verdicts

pytestmark = pytest.mark.django_db(transaction=True)
EXPORTS = [("traffic",), ("labels", "--rubric", "quality"), ("judgments", "--rubric", "quality")]


@pytest.fixture
def backup(tmp_path):
    rubric = make_rubric(judges=[make_judge()])
    items = make_items(40, response=lambda n: f'好, "sí"\n\\.\nSET transaction_timeout {n}', metadata={"a": [1]})
    make_verdicts(rubric.active, items, [3] * 40)
    make_labels(rubric, items, [4] * 40)
    run_json("backup", tmp_path / "all.dump")
    return tmp_path / "all.dump"


def exports(tmp_path):
    for export in EXPORTS:
        call_command("export", *export, output=tmp_path / "out.jsonl", stdout=io.StringIO())
        yield (tmp_path / "out.jsonl").read_text()


def test_a_backup_gives_the_same_exports_on_another_server_and_back_again(backup, installation, tmp_path):
    original = list(exports(tmp_path))
    assert backup.stat().st_mode & 0o777 == 0o600
    installation.keep_servers()
    installation.run("restore", backup)
    assert [installation.run("export", *export).stdout for export in EXPORTS] == original

    moved = installation.json("backup")["path"]
    make_item()
    installation.env["DATABASE_URL"] = database_url()
    previous = installation.json("restore", moved, "--replace")["previous"]
    assert list(exports(tmp_path)) == original, "this process stayed connected throughout, as a running site does"
    make_item()

    run_json("restore", previous, "--replace")
    assert Item.objects.count() == 41


def test_a_restore_that_would_replace_data_has_to_be_asked_for(backup):
    with pytest.raises(CommandError, match="--replace"):
        run_json("restore", backup)


@pytest.mark.parametrize(
    ("spoil", "cause"), [(lambda whole: whole[:-300], "Nothing was changed"), (lambda whole: b"id,query", "not a file")]
)
def test_a_damaged_backup_changes_nothing(backup, spoil, cause):
    make_item()
    backup.write_bytes(spoil(backup.read_bytes()))
    with pytest.raises(CommandError, match=cause):
        run_json("restore", backup, "--replace")
    assert Item.objects.count() == 41


def test_a_backup_from_a_newer_release_is_refused(tmp_path):
    MigrationRecorder(connection).record_applied("traffic", "9999_future")
    run_json("backup", tmp_path / "newer.dump")
    MigrationRecorder(connection).record_unapplied("traffic", "9999_future")
    with pytest.raises(CommandError, match="newer release"):
        run_json("restore", tmp_path / "newer.dump", "--replace")


def test_an_embedded_installation_saves_itself_before_it_migrates():
    call_command("migrate", "warehouse", "zero", verbosity=0)
    make_item()
    migrate_if_needed()
    saved = max((home() / "backups").glob("before-upgrade-*.dump"))
    Item.objects.all().delete()
    run_json("restore", saved, "--replace")
    assert (Item.objects.count(), pending_migrations()) == (1, [])


def test_a_backup_made_before_an_upgrade_does_not_migrate(installation, tmp_path):
    call_command("migrate", "warehouse", "zero", verbosity=0)
    make_item()
    installation.env.update(DATABASE_URL=database_url())
    try:
        installation.run("backup", tmp_path / "old.dump")
        assert pending_migrations()
    finally:
        migrate_if_needed()


def test_no_id_is_given_out_twice_across_a_restore(backup):
    lost = make_item()
    run_json("restore", backup, "--replace")
    assert make_item().pk > lost.pk


def test_the_tables_of_another_program_are_not_dropped_unasked(tmp_path):
    run_json("backup", tmp_path / "empty.dump")
    with connection.cursor() as cursor:
        cursor.execute("CREATE TABLE invoices AS SELECT 1 AS number")
        with pytest.raises(CommandError, match="--replace"):
            run_json("restore", tmp_path / "empty.dump")
        cursor.execute("DROP TABLE invoices")
