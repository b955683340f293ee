import uuid

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from evalhub.traffic.models import Item
from judges.models import Judge, Judgment, Ordering, RubricVersion


class Batch(models.Model):
    """Requests sent together to a provider's batch API. The row is stored before they are sent."""

    judge = models.ForeignKey(Judge, on_delete=models.PROTECT, related_name="+")
    version = models.ForeignKey(RubricVersion, on_delete=models.PROTECT, related_name="+")
    token = models.UUIDField(default=uuid.uuid4, help_text="In its name and its request ids, to know it again by.")
    size = models.PositiveIntegerField()
    remote_id = models.TextField(blank=True, help_text="Empty until the provider's receipt has been stored.")
    ruled_out = ArrayField(models.TextField(), default=list, help_text="Lookalikes that proved to be someone else's.")
    cancelled = models.BooleanField(default=False)
    answered = models.PositiveIntegerField(null=True)
    error = models.TextField(blank=True)
    due_at = models.DateTimeField(help_text="When to ask after it next. Moving it on claims that turn.")
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    @property
    def name(self) -> str:
        return f"evalhub-{self.token.hex}"

    @property
    def state(self) -> str:
        if self.ended_at:
            return "Cancelled" if self.cancelled else "Ended"
        return "Cancelling" if self.cancelled else "With the provider" if self.remote_id else "Being sent"


class BatchRequest(models.Model):
    """A judgment that is out in a batch. It outlives a withdrawn judgment, since its reply may still be billed."""

    batch = models.ForeignKey(Batch, on_delete=models.CASCADE, related_name="requests")
    judgment = models.OneToOneField(Judgment, null=True, on_delete=models.SET_NULL, related_name="batch_request")
    item = models.ForeignKey(Item, on_delete=models.CASCADE, related_name="+")
    ordering = models.CharField(choices=Ordering)

    @property
    def key(self) -> str:
        return f"{self.batch.name}-{self.pk}"
