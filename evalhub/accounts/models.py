from django.contrib.auth.models import AbstractUser
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone


class Role(models.TextChoices):
    ANNOTATOR = "annotator"
    VIEWER = "viewer"
    ADMIN = "admin"


class User(AbstractUser):
    role = models.CharField(choices=Role, default=Role.ANNOTATOR)
    tenants = ArrayField(models.TextField(), default=list, blank=True, help_text="Empty means every tenant.")

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN


class Scope(models.TextChoices):
    INGEST = "ingest"
    READ = "read"
    ADMIN = "admin"


class Token(models.Model):
    name = models.CharField(max_length=100)
    digest = models.CharField(unique=True, help_text="SHA-256 of the token, in hex. The token itself is not stored.")
    scope = models.CharField(choices=Scope)
    tenants = ArrayField(models.TextField(), default=list, blank=True, help_text="Empty means every tenant.")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)


class AuditEntry(models.Model):
    at = models.DateTimeField(default=timezone.now)
    actor = models.TextField()
    action = models.CharField()
    target = models.TextField()
    details = models.JSONField(default=dict)
