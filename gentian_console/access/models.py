from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone


class User(AbstractUser):
    """A person. What they may do follows from their groups alone, never from Django's flags."""

    @property
    def display_name(self) -> str:
        return self.get_full_name() or self.username


class Token(models.Model):
    """A personal API token. Only its hash is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    label = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True, blank=True)
    last_used_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.label


class Decision(models.Model):
    """One write or one refusal."""

    class Outcome(models.TextChoices):
        DONE = "done"
        UNCHANGED = "unchanged"
        REFUSED = "refused"
        FAILED = "failed"

    at = models.DateTimeField(default=timezone.now)
    request_id = models.CharField(max_length=64, db_index=True)
    actor = models.TextField()
    via = models.TextField(blank=True)
    action = models.CharField(max_length=40)
    tenant = models.TextField(blank=True, db_index=True)
    target = models.TextField(blank=True)
    outcome = models.CharField(max_length=10, choices=Outcome)
    code = models.CharField(max_length=40, blank=True)
    why = models.TextField(blank=True)
    shortfalls = models.JSONField(default=list, blank=True)
    commit = models.CharField(max_length=64, blank=True)
