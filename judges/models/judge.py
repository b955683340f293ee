from django.db import models
from django.utils import timezone


class Provider(models.TextChoices):
    ANTHROPIC = "anthropic", "Anthropic"
    GEMINI = "gemini", "Gemini"
    OPENAI = "openai", "OpenAI or compatible"
    OVERLAP = "overlap", "Word overlap (no key)"
    IMPORTED = "imported", "Imported scores"
    SIMULATED = "simulated", "Simulated (demo)"


class Judge(models.Model):
    """A model that grades, and how to reach it."""

    name = models.CharField(max_length=200, unique=True)
    provider = models.CharField(choices=Provider)
    model = models.CharField(max_length=200, blank=True)
    base_url = models.CharField(max_length=500, blank=True)
    api_key_env = models.CharField(max_length=100, blank=True)
    typed_in_browser = models.BooleanField(default=False, help_text="Its URL goes through the outbound guard.")
    family = models.CharField(max_length=100, blank=True, help_text="Empty: read from the model's name.")
    max_tokens = models.PositiveIntegerField(default=2048)
    timeout = models.FloatField(default=60)
    options = models.JSONField(default=dict, blank=True, help_text="Passed on to the provider.")
    input_price = models.FloatField(null=True, blank=True, help_text="Dollars per million tokens.")
    output_price = models.FloatField(null=True, blank=True, help_text="Dollars per million tokens.")
    cached_input_price = models.FloatField(null=True, blank=True, help_text="Empty: a tenth of the input price.")
    batch_rescoring = models.BooleanField(default=False, db_default=False, help_text="Half price, within a day.")
    concurrency = models.PositiveIntegerField(default=16, help_text="Calls in flight, over all workers.")
    requests_per_minute = models.PositiveIntegerField(null=True, blank=True)

    paused_until = models.DateTimeField(null=True, editable=False)
    pause_reason = models.TextField(blank=True, editable=False, help_text="Stays until a call succeeds.")
    next_request_at = models.DateTimeField(default=timezone.now, editable=False, help_text="Paces the requests.")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def is_live(self) -> bool:
        """Whether EvalHub can ask it for a score."""
        return self.provider != Provider.IMPORTED

    @property
    def writes(self) -> bool:
        """Whether it is a language model, and so reads a rubric's text and can rewrite it."""
        return self.provider in (Provider.ANTHROPIC, Provider.GEMINI, Provider.OPENAI, Provider.SIMULATED)
