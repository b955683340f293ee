from django.urls import path

from judges.sampling import views

urlpatterns = [
    path("sampling/", views.sampling, name="sampling"),
    path("sampling/plan/", views.planner, name="sampling_planner"),
]
