from django.apps import AppConfig


class FlagsConfig(AppConfig):
    name = "calibration.flags"

    def ready(self) -> None:
        from calibration.flags import raising
        from judges.signals import verdicts_changed, version_activated

        verdicts_changed.connect(raising.note_verdicts)
        version_activated.connect(raising.note_activation)
