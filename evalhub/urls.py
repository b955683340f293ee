from django.urls import include, path

FEATURES: list[str] = []

urlpatterns = [path("", include(f"{feature}.urls")) for feature in FEATURES]
