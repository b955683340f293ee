from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from evalhub.traffic.models import Item
from judges.models import Judge, JudgeCall, Ordering, RubricVersion


class Draft(models.Model):
    """A version in the making. It can be edited until it is gated or promoted, which turns it into a version."""

    parent = models.ForeignKey(RubricVersion, on_delete=models.PROTECT, related_name="drafts")
    text = models.TextField(blank=True)
    judges = models.ManyToManyField(Judge, related_name="+")
    reason = models.TextField(blank=True)
    author = models.TextField()
    tried_on = ArrayField(models.BigIntegerField(), default=list, help_text="Items whose labels its author has seen.")
    revision = models.PositiveIntegerField(default=0, help_text="Keeps one editor from overwriting another.")
    updated_at = models.DateTimeField(auto_now=True)


class DraftTrial(models.Model):
    """One call that tries a draft's present text. Until it has a call, the row is the work to be done."""

    draft = models.ForeignKey(Draft, on_delete=models.CASCADE, related_name="trials")
    item = models.ForeignKey(Item, on_delete=models.CASCADE, related_name="+")
    label = models.SmallIntegerField(help_text="The human value.")
    judge = models.ForeignKey(Judge, on_delete=models.CASCADE, related_name="+")
    ordering = models.CharField(choices=Ordering)
    call = models.ForeignKey(JudgeCall, null=True, on_delete=models.CASCADE, related_name="+")
    leased_until = models.DateTimeField(default=timezone.now)
