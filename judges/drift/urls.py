from django.urls import path

from judges.drift import views

urlpatterns = [
    path("drift/", views.drift, name="drift"),
    path("drift/<int:pk>/baseline/", views.reset, name="drift_baseline"),
]
