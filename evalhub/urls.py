from django.urls import include, path

FEATURES: list[str] = [
    "evalhub.accounts",
]

urlpatterns = [path("", include(f"{feature}.urls")) for feature in FEATURES]
