import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.installation import free_port, wait_for

CLIENT = Path(__file__).parents[2] / "clients" / "python"
MILD = "⚠️ Parts of this answer may go beyond the available sources."
STRONG = "❓ The available sources are insufficient to support this answer."


@pytest.fixture
def model_port():
    port = free_port()
    with subprocess.Popen([sys.executable, CLIENT / "example" / "fake_model.py", str(port)]) as model:
        yield port
        model.terminate()


def run_app(url, token):
    """Returns what it printed under each question."""
    env = os.environ | {"EVALHUB_URL": url, "EVALHUB_TOKEN": token, "PYTHONPATH": str(CLIENT), "PYTHONUTF8": "1"}
    command = [sys.executable, CLIENT / "example" / "app.py"]
    printed = subprocess.run(command, env=env, stdout=subprocess.PIPE, encoding="utf-8", check=True, timeout=200).stdout
    return [list(filter(None, turn.splitlines()[1:])) for turn in printed.split("> ")[1:]]


def test_the_example_shows_each_disclaimer_both_ends_of_a_regeneration_and_both_outages(
    installation, model_port, tmp_path
):
    settings = (CLIENT / "example" / "evalhub.toml").read_text().replace("8099", str(model_port))
    (tmp_path / "evalhub.toml").write_text(f"{settings}\n[policy.guard]\ndeadline = 25\n")
    site = installation.up()
    installation.run("apply", "evalhub.toml")
    token = installation.json("token", "example", "--scope", "ingest")["token"]

    plain, mild, strong, accepted, rejected, judge_down = run_app(site.url, token)
    assert plain == ["Refunds reach the original card within five working days.", "[groundedness 1.00]"]
    assert (mild[1:], strong[1:]) == ([MILD, "[groundedness 0.70]"], [STRONG, "[groundedness 0.10]"])
    assert accepted[0].startswith("No. Batteries")
    assert accepted[1:] == ["[groundedness 1.00, second attempt accepted]"]
    assert rejected[0].endswith("minus whatever applies.")
    assert rejected[1:] == [MILD, "[groundedness 0.65, second attempt rejected]"]
    assert judge_down == ["Orders sent abroad pay postage and any customs duty.", "[unchecked: judge_failed]"]

    confirmed = "SELECT count(*) FROM flags_flag WHERE confirmed"
    wait_for(lambda: installation.sql(confirmed) == [(2,)], "the thumbs down to meet the low scores")
    assert installation.sql("SELECT count(*) FROM judges_judgecall WHERE error = ''") == [(7,)]

    site.stop()
    evalhub_down = run_app(site.url, token)
    assert [turn[1:] for turn in evalhub_down] == [["[unchecked: unavailable]"]] * 6
    assert evalhub_down[0][0] == plain[0]
