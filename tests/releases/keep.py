"""Write this release's dump: `python -m tests.releases.keep`. All of its data is generated here."""

import json
import tempfile
import tomllib
from pathlib import Path

from tests.fakes.models import FakeModel
from tests.installation import Installation

FOLDER = Path(__file__).parent
VERSION = tomllib.loads((FOLDER.parents[1] / "pyproject.toml").read_text())["project"]["version"]
KINDS = ("traffic", "pairs", "feedback", "labels", "judgments", "calls")
CONFIG = """
[judges.fake]
provider = "openai"
model = "fake-judge"
base_url = "{url}"

[rubrics.quality]
scale = "1-5"
text = "5 answers the question in full, and 1 does not answer it."
judges = ["fake"]
sampling = "all"
"""
NUMBERS = range(12)
FILES = {
    "traffic": [
        {
            "id": f"{n:03}",
            "tenant": f"shop-{n % 2}",
            "query": f"¿Pedido {n}?",
            "response": f'好, "order"\n{n}',
            "plan": n,
        }
        for n in NUMBERS
    ],
    "pairs": [{"id": "pair", "query": "Which?", "response_a": "This.", "response_b": "That."}],
    "feedback": [{"id": "003", "rating": "down", "comment": "Too short."}],
}
LABELS = [{"id": f"{n:03}", "annotator": "generated", "score": n % 5 + 1} for n in NUMBERS]


def fill(installation):
    def load(kind, rows, *options):
        path = installation.home.parent / f"{kind}.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        assert installation.json("import", kind, path, *options)["imported"] == len(rows)

    with FakeModel(lambda request: f"Generated. <score>{int(request.answer.split()[-1]) % 5 + 1}</score>") as model:
        config = installation.home.parent / "evalhub.toml"
        config.write_text(CONFIG.format(url=model.base_url()))
        installation.run("apply", config)
        for kind, rows in FILES.items():
            load(kind, rows)
        installation.run("judge", "--rubric", "quality")
    installation.run("queue", "--rubric", "quality", "--seed", 1)
    load("labels", LABELS, "--rubric", "quality")


def exports_of(installation):
    def export(kind):
        rubric = ["--rubric", "quality"] if kind in ("labels", "judgments", "calls") else []
        return [json.loads(line) for line in installation.run("export", kind, *rubric).stdout.splitlines()]

    return {kind: export(kind) for kind in KINDS}


def main():
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder) / "home") as installation:
        installation.keep_servers()
        fill(installation)
        exports = json.dumps(exports_of(installation), indent=1, ensure_ascii=False)
        (FOLDER / f"{VERSION}.json").write_text(exports + "\n")
        print(installation.run("backup", FOLDER / f"{VERSION}.dump").stdout, end="")


if __name__ == "__main__":
    main()
