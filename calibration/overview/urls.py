from django.urls import path

from calibration.overview import prometheus, views

urlpatterns = [
    path("", views.overview, name="overview"),
    path("metrics", prometheus.metrics, name="prometheus_metrics"),
]
