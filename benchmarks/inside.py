"""Call a function in a new process, with Django set up on an installation whose servers are running."""

import json
import os
import subprocess
import sys
from pkgutil import resolve_name
from typing import Any

import django

from evalhub.core.heap import collect_less_often
from evalhub.embedded.servers import python_module
from tests.installation import Installation


def inside(installation: Installation, function: str, **arguments: Any) -> Any:
    """`function` is a dotted name. Its arguments and its result travel as JSON."""
    command = python_module("benchmarks.inside", function, json.dumps(arguments))
    return json.loads(subprocess.check_output(command, env=installation.env))


def _main(function: str, arguments: str) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "evalhub.settings"
    collect_less_often()  # As the command does.
    django.setup()
    from evalhub.operations.database import disconnect
    from evalhub.operations.upgrade import migrate_if_needed

    migrate_if_needed()
    try:
        print(json.dumps(resolve_name(function)(**json.loads(arguments))))
    finally:
        disconnect()


if __name__ == "__main__":
    _main(*sys.argv[1:])
