from typing import Any

from django.core.management import CommandParser

from evalhub.core.commands import EvalHubCommand, Result
from evalhub.operations.address import Address
from evalhub.operations.processes import WebServer


class Command(EvalHubCommand):
    help = "Run the web server alone."

    def add_arguments(self, parser: CommandParser) -> None:
        Address.add_arguments(parser)

    def run(self, **options: Any) -> Result:
        WebServer(Address(options["host"], options["port"]).claim()).run()
        return Result({}, "")
