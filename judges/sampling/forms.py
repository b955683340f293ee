from typing import Any

from django import forms

from evalhub.core.schema_forms import LinesField


class PercentField(forms.FloatField):
    """Typed as a percentage, and kept as a share."""

    def __init__(self, label: str) -> None:
        super().__init__(label=f"{label} (%)", min_value=0.001, max_value=100)

    def prepare_value(self, value: Any) -> Any:
        return f"{value * 100:.10g}" if isinstance(value, float) else value

    def clean(self, value: Any) -> float:
        return round(super().clean(value) / 100, 12)


class TenantsField(LinesField):
    def __init__(self, label: str) -> None:
        super().__init__(label=label, required=False, widget=forms.Textarea({"rows": 2, "placeholder": "One a line"}))


class PlanForm(forms.Form):
    default_rate = PercentField("Rate without a tier")
    floor = forms.IntegerField(min_value=0, help_text="A day, in each cell. 50 gives ±14%, and 96 gives ±10%.")
    daily_calls = forms.IntegerField(label="Budget in calls a day", required=False, min_value=1)
    daily_dollars = forms.FloatField(label="Budget in dollars a day", required=False, min_value=0.01)
    high_risk_rate = PercentField("High-risk rate")
    high_risk_tenants = TenantsField("High-risk tenants")
    medium_risk_rate = PercentField("Medium-risk rate")
    medium_risk_tenants = TenantsField("Medium-risk tenants")
    low_risk_rate = PercentField("Low-risk rate")
    low_risk_tenants = TenantsField("Low-risk tenants")
