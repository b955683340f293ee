from django.urls import path

from evalhub.metrics import views

urlpatterns = [
    path("traffic/", views.traffic_metrics, name="traffic_metrics"),
    path("traffic/golden/", views.golden_set, name="golden_set"),
    path("traffic/golden/download/", views.download_golden_set, name="golden_download"),
    path("traffic/golden/<int:pk>/remove/", views.remove_golden, name="golden_remove"),
]
