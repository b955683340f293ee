from importlib import import_module

from django.apps import AppConfig
from django.conf import settings


class CalibrationConfig(AppConfig):
    name = "calibration"

    def ready(self) -> None:
        import_module("calibration.loop.rescoring")  # it listens for activations
        if settings.DEMO:
            from calibration.demo.model import complete
            from judges.providers import register

            register("simulated", complete)
