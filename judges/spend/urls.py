from django.urls import path

from judges.spend import views

urlpatterns = [path("spend/", views.spend, name="spend")]
