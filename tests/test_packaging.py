"""EvalHub as it is shipped. Its dependencies are the test environment's, so nothing of size is downloaded."""

import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import httpx2
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def test_the_wheel_serves_its_pages_outside_the_checkout(installation, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
        shipped = {name.removeprefix("evalhub/") for name in wheel.namelist()}
    for folder in ("templates", "static", "evalhub", "judges", "calibration"):
        files = [path for path in (ROOT / folder).rglob("*.*") if path.is_file() and path.suffix != ".pyc"]
        assert {str(path.relative_to(ROOT)).removeprefix("evalhub/") for path in files} <= shipped

    installation.env["PYTHONPATH"] = str(tmp_path / "installed")
    installation.command = [sys.executable, "-m", "evalhub"]
    site = installation.up(command="web")
    with httpx2.Client(base_url=site.url, follow_redirects=True, trust_env=False) as visitor:
        page = visitor.get("/system/")
        assert (page.status_code, page.url.path) == (200, "/login/")
        assert visitor.get(re.search(r'href="(/static/[^"]+\.css[^"]*)"', page.text)[1]).status_code == 200


def test_every_dependency_is_pinned_by_name_and_version_alone():
    pins = (ROOT / "constraints.txt").read_text().splitlines()[1:]
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", pin) for pin in pins)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = {canonicalize_name(Requirement(line).name) for line in project["dependencies"]}
    assert needed <= {pin.partition("==")[0] for pin in pins}, "Run ./dev lock."
