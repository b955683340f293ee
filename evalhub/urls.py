from django.urls import include, path

FEATURES: list[str] = [
    "evalhub.accounts",
    "calibration.explorer",
    "evalhub.alerts",
]

urlpatterns = [path("", include(f"{feature}.urls")) for feature in FEATURES]
