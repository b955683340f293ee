from typing import Any

from django.conf import settings
from django.core.management import CommandParser

from evalhub.core.commands import EvalHubCommand, Result
from evalhub.core.errors import UserError
from evalhub.operations.processes import work


class Command(EvalHubCommand):
    help = "Run one worker alone. Give each queue a worker of its own, or a long job will hold up the others."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("queues", nargs="*", metavar="QUEUE", help=f"{', '.join(settings.RQ_QUEUES)}; default: all")

    def run(self, **options: Any) -> Result:
        queues = options["queues"] or list(settings.RQ_QUEUES)
        for queue in queues:
            if queue not in settings.RQ_QUEUES:
                raise UserError(f"There is no queue {queue!r}. Choose from {', '.join(settings.RQ_QUEUES)}.")
        work(queues)
        return Result({}, "")
