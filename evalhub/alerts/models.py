from django.db import models
from django.utils import timezone


class Priority(models.TextChoices):
    P2 = "P2", "P2"
    P3 = "P3", "P3"


class Alert(models.Model):
    """One incident, from the moment it is seen until it clears."""

    key = models.TextField(help_text="Names the condition, as in kappa:quality. The part before the colon is its kind.")
    priority = models.CharField(choices=Priority)
    summary = models.TextField()
    details = models.JSONField(default=dict)
    path = models.TextField(blank=True, help_text="The page that shows the evidence.")
    tenant = models.TextField(blank=True, help_text="Set where the alert concerns this tenant alone.")
    raised_at = models.DateTimeField(default=timezone.now)
    resolved_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["key"], condition=models.Q(resolved_at=None), name="one_open_alert_per_key")
        ]
