import uuid

from django.db import models
from django.db.models import Q


class Shipment(models.Model):
    """A range of calls bound for one destination. It is fixed before it is sent, so a retry sends the same rows."""

    destination = models.TextField()
    after_call = models.BigIntegerField()
    last_call = models.BigIntegerField()
    key = models.UUIDField(default=uuid.uuid4, help_text="Names its file or its load job.")
    rows = models.PositiveIntegerField(default=0)
    sent_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["destination", "after_call"], name="range_shipped_once"),
            models.UniqueConstraint(fields=["destination"], condition=Q(sent_at=None), name="one_shipment_under_way"),
        ]
