from django.urls import path

from judges.rag import views

urlpatterns = [
    path("triad/", views.triad_page, name="triad"),
    path("triad/set-up/", views.set_up, name="set_up_triad"),
]
