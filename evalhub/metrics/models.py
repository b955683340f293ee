from django.db import models
from django.db.models.functions import MD5, Now


class TrafficRollup(models.Model):
    """The fields of `evalhub.metrics.tally.Tally`, over the answers whose timestamps fall in one span."""

    class Span(models.TextChoices):
        FIVE_MINUTES = "5m"
        DAY = "day"

    span = models.CharField(choices=Span)
    tenant = models.TextField(blank=True, help_text="Empty: all tenants together.")
    start = models.DateTimeField()
    answers = models.BigIntegerField()
    tokens = models.BigIntegerField()
    tool_calls = models.BigIntegerField()
    tool_failures = models.BigIntegerField()
    safety_checked = models.BigIntegerField()
    safety_triggered = models.BigIntegerField()
    golden_answers = models.BigIntegerField()
    bleu_sum = models.FloatField()
    latencies = models.JSONField(help_text="How many answers fell in each bucket.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["span", "tenant", "start"], name="one_rollup_per_span")]


class CellVolume(models.Model):
    """How many items a day held, by everything that a rubric can be limited to."""

    day = models.DateField()
    tenant = models.TextField()
    intent_class = models.TextField()
    model = models.TextField(blank=True)
    pairs = models.BooleanField()
    items = models.BigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["day", "tenant", "intent_class", "model", "pairs"], name="one_volume_per_cell"
            )
        ]


class Heartbeat(models.Model):
    """How many answers reached EvalHub in five minutes, whatever their own timestamps say."""

    start = models.DateTimeField(primary_key=True)
    answers = models.BigIntegerField()


class GoldenAnswer(models.Model):
    """The right answer to a question that users ask. BLEU compares the product's answers with it."""

    key = models.CharField(help_text="A digest of the question, without case, spaces or closing mark.")
    query = models.TextField()
    reference = models.TextField()
    added_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [models.UniqueConstraint("key", MD5("reference"), name="golden_answer_once")]
