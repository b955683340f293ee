import json
from typing import Any

from django.conf import settings
from django.core.management import CommandParser, call_command

from evalhub.accounts.invitations import first_admin_path
from evalhub.core.commands import EvalHubCommand, Result
from evalhub.embedded.home import home
from evalhub.embedded.supervisor import Supervisor
from evalhub.operations.address import Address
from evalhub.operations.database import disconnect


class Command(EvalHubCommand):
    help = "Run the site, its workers and the scheduler, until Ctrl-C."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--demo", action="store_true", help="use generated data and a simulated model")
        Address.add_arguments(parser)

    def run(self, **options: Any) -> Result:
        address = Address(options["host"], options["port"]).claim()
        if options["demo"]:
            call_command("seed_demo", stdout=self.stderr if options["json"] else self.stdout)
            self.stdout.flush()
        invitation = first_admin_path()
        disconnect()
        commands = [
            ["web", "--host", address.host, "--port", str(address.port)],
            *(["worker", queue] for queue in settings.RQ_QUEUES for _ in range(settings.WORKERS.get(queue, 1))),
            ["scheduler"],
        ]
        with Supervisor(commands, {"EVALHUB_ALLOWED_HOSTS": ",".join(address.allowed_hosts())}) as supervisor:
            announced = False
            while supervisor.tend():
                if not announced and (announced := address.answers()):
                    self._announce(settings.SITE_URL or f"http://{address.local}", invitation, options["json"])
        raise SystemExit

    def _announce(self, url: str, invitation: str | None, as_json: bool) -> None:
        link = invitation and url + invitation
        if as_json:
            self.stdout.write(json.dumps({"url": url, "first_admin_link": link, "home": str(home())}))
        else:
            self.stdout.write(f"EvalHub is running at {url}, with its data folder at {home()}. Ctrl-C stops it.")
            if link:
                self.stdout.write(f"Create the first admin with this link, which works once:\n\n    {link}\n\n")
        self.stdout.flush()
