from django.urls import path

from calibration.panels import views

urlpatterns = [path("panel/", views.panel, name="panel")]
