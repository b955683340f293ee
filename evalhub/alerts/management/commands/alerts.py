from typing import Any

from django.core.management.base import CommandParser

from evalhub.alerts.channels import send_test
from evalhub.alerts.messages import describe
from evalhub.alerts.models import Alert, Channel
from evalhub.core.commands import EvalHubCommand, Result
from evalhub.core.errors import UserError


class Command(EvalHubCommand):
    help = "List the open alerts, or test a channel."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--test", metavar="CHANNEL", help="send this channel a test alert and its resolution")

    def run(self, **options: Any) -> Result:
        if name := options["test"]:
            channel = Channel.objects.filter(name=name).first()
            if channel is None:
                known = ", ".join(Channel.objects.values_list("name", flat=True)) or "none"
                raise UserError(f"no channel is named {name!r}; the channels are: {known}")
            send_test(channel)
            return Result({"tested": name}, f"{name} accepted a test alert and its resolution.")
        alerts = Alert.objects.filter(resolved_at=None).order_by("priority", "-id")
        lines = [f"{alert.priority}  {alert.raised_at:%Y-%m-%d %H:%M %Z}  {alert.summary}" for alert in alerts]
        return Result({"alerts": [describe(alert) for alert in alerts]}, "\n".join(lines) or "No alert is open.")
