from django.urls import path

from judges.guard import views

urlpatterns = [path("guard/", views.guard_page, name="guard")]
