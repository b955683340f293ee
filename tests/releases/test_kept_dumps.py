import json

import pytest

from tests.releases.keep import FOLDER, VERSION, exports_of


def test_this_release_has_its_dump():
    assert (FOLDER / f"{VERSION}.json").exists(), "Run python -m tests.releases.keep"


@pytest.mark.parametrize("kept", sorted(FOLDER.glob("*.json")), ids=lambda path: path.stem)
def test_the_backup_of_every_release_restores_migrates_and_exports_what_it_did(installation, kept):
    installation.keep_servers()
    installation.run("restore", kept.with_suffix(".dump"))
    exports = exports_of(installation)
    for kind, rows in json.loads(kept.read_text()).items():
        assert rows
        # A later release may add columns.
        assert [{name: row[name] for name in old} for old, row in zip(rows, exports[kind], strict=True)] == rows
    agreement = installation.json("agreement", "--rubric", "quality")
    assert (agreement["n"], agreement["exact"]["value"]) == (12, 1)
