from django.urls import path

from calibration.loop import views

urlpatterns = [
    path("calibrations/", views.cycle_list, name="cycles"),
    path("calibrations/start/<slug:name>/", views.start, name="cycle_start"),
    path("calibrations/<int:pk>/", views.cycle_page, name="cycle"),
    path("calibrations/<int:pk>/approve/", views.decide, {"action": "approve"}, name="cycle_approve"),
    path("calibrations/<int:pk>/cancel/", views.decide, {"action": "cancel"}, name="cycle_cancel"),
    path("calibrations/<int:pk>/roll-back/", views.decide, {"action": "roll_back"}, name="cycle_roll_back"),
    path("rescorings/<int:pk>/start/", views.steer_rescoring, {"action": "start"}, name="rescoring_start"),
    path("rescorings/<int:pk>/cancel/", views.steer_rescoring, {"action": "cancel"}, name="rescoring_cancel"),
]
