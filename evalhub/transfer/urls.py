from django.urls import path

from evalhub.transfer import views

urlpatterns = [path("send/upload/", views.upload, name="upload")]
