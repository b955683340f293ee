from django.urls import path

from calibration.agreement import views

urlpatterns = [
    path("agreement/", views.agreement, name="agreement"),
    path("agreement/items/", views.items, name="agreement_items"),
]
