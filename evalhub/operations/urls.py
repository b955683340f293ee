from django.urls import path

from evalhub.operations import views

urlpatterns = [path("system/", views.system, name="system")]
