from typing import Any

from django.core.management import CommandParser

from evalhub.core.commands import EvalHubCommand, Result, shell_actor
from evalhub.core.errors import UserError
from judges.warehouse.destinations import destinations
from judges.warehouse.shipping import ship


class Command(EvalHubCommand):
    help = "Send new judge calls to Parquet files or BigQuery, as evaluation_results."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--parquet", metavar="FOLDER", help="default: EVALHUB_WAREHOUSE_PARQUET")
        parser.add_argument("--bigquery", metavar="PROJECT.DATASET", help="default: EVALHUB_WAREHOUSE_BIGQUERY")

    def run(self, **options: Any) -> Result:
        chosen = destinations(options["parquet"], options["bigquery"])
        if not chosen:
            raise UserError("Say where to send them, with --parquet FOLDER or --bigquery PROJECT.DATASET.")
        sent = {destination.name: ship(destination, actor=shell_actor()) for destination in chosen}
        return Result({"sent": sent}, "\n".join(f"Sent {rows:,} new rows to {name}" for name, rows in sent.items()))
