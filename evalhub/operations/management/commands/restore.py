from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from evalhub.core.commands import EvalHubCommand, Result, shell_actor
from evalhub.operations.upgrade import restore


class Command(EvalHubCommand):
    help = "Load a backup, and bring it up to this release. The site may keep running."
    needs_migrations = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--replace", action="store_true", help="swap out the data that is here, after saving it")

    def run(self, **options: Any) -> Result:
        saved = restore(options["file"], replace=options["replace"], actor=shell_actor())
        text = f"Restored {options['file']}." + (f" What it replaced is saved in {saved}" if saved else "")
        return Result({"restored": options["file"], "previous": saved}, text)
