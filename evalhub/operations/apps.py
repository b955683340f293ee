from django.apps import AppConfig, apps
from django.db.models.signals import pre_migrate


class OperationsConfig(AppConfig):
    name = "evalhub.operations"

    def ready(self) -> None:
        from evalhub.operations.upgrade import back_up_before_migrating

        # The signal is sent once for each app that has models, and one backup is enough.
        pre_migrate.connect(back_up_before_migrating, sender=apps.get_app_config("core"))
