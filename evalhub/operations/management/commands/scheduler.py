from typing import Any

from evalhub.core.commands import EvalHubCommand, Result
from evalhub.operations.processes import schedule


class Command(EvalHubCommand):
    help = "Run the scheduler alone. Several may run at once, and no job fires twice."

    def run(self, **options: Any) -> Result:
        schedule()
        return Result({}, "")
