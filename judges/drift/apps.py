from django.apps import AppConfig


class DriftConfig(AppConfig):
    name = "judges.drift"

    def ready(self) -> None:
        from judges.drift.rollups import note_changed_verdicts
        from judges.signals import verdicts_changed

        verdicts_changed.connect(note_changed_verdicts)
