from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from judges.models import Rubric


class Intake(models.Model):
    """A rubric that the sampler feeds, and the settings under which stored traffic was last offered to it."""

    rubric = models.OneToOneField(Rubric, primary_key=True, on_delete=models.CASCADE, related_name="+")
    sampling = models.CharField()
    scope = models.JSONField()


class Undrawn(models.Model):
    """A batch of items that is counted in `CellDay.waiting`, and has yet to go through a rubric's draw."""

    rubric = models.ForeignKey(Rubric, on_delete=models.CASCADE, related_name="+")
    item_ids = ArrayField(models.BigIntegerField())
    created_at = models.DateTimeField(db_default=Now())


class CellDay(models.Model):
    """How far one rubric's draw has come in one tenant and intent, on the day of the items' timestamps."""

    rubric = models.ForeignKey(Rubric, on_delete=models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()
    tenant = models.TextField()
    intent_class = models.TextField()
    waiting = models.PositiveIntegerField(default=0)
    seen = models.PositiveIntegerField(default=0)
    drawn = models.PositiveIntegerField(default=0)
    lost = models.PositiveIntegerField(default=0, help_text="Seen after the budget's hard stop, so with no chance.")

    class Meta:
        indexes = [models.Index(fields=["rubric"], condition=models.Q(waiting__gt=0), name="cell_day_waiting")]
        constraints = [
            models.UniqueConstraint(fields=["rubric", "day", "tenant", "intent_class"], name="one_row_per_cell_day")
        ]


class BudgetDay(models.Model):
    """What the draws made on one day have committed, over all rubrics, whatever the items' own dates."""

    day = models.DateField(primary_key=True)
    calls = models.PositiveIntegerField(default=0)
    dollars = models.FloatField(default=0)
    scale = models.FloatField(default=1, help_text="What the latest draw multiplied the rates by.")
    lost = models.PositiveIntegerField(default=0)

    @classmethod
    def today(cls) -> "BudgetDay":
        """Unsaved, if nothing has been drawn yet."""
        day = timezone.localdate()
        return cls.objects.filter(day=day).first() or cls(day=day)
