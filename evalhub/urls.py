from django.urls import include, path

FEATURES: list[str] = [
    "evalhub.operations",
    "evalhub.api",
    "evalhub.traffic",
    "evalhub.transfer",
    "calibration.loop",
    "evalhub.accounts",
    "calibration.explorer",
    "calibration.manage",
    "evalhub.alerts",
    "calibration.agreement",
    "calibration.panels",
    "calibration.experiments",
    "calibration.labelling",
    "evalhub.metrics",
    "judges.sampling",
    "judges.drift",
    "judges.guard",
    "judges.rag",
    "calibration.flags",
    "calibration.failures",
    "calibration.overview",
    "judges.spend",
    "calibration.bias",
]

urlpatterns = [path("", include(f"{feature}.urls")) for feature in FEATURES]
