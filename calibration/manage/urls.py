from django.urls import path

from calibration.manage.views import drafts, judges, policy, rubrics

# A rubric may have any name, so the paths that name none go under "-".
urlpatterns = [
    path("rubrics/", rubrics.rubrics, name="rubrics"),
    path("rubrics/-/new/", rubrics.new_rubric, name="new_rubric"),
    path("rubrics/-/drafts/<int:pk>/", drafts.draft, name="draft"),
    path("rubrics/-/drafts/<int:pk>/trial/", drafts.trial, name="draft_trial"),
    path("rubrics/-/drafts/<int:pk>/discard/", drafts.discard, name="discard_draft"),
    path("rubrics/<slug:name>/", rubrics.rubric, name="rubric"),
    path("rubrics/<slug:name>/leaderboard/", rubrics.leaderboard, name="leaderboard"),
    path("rubrics/<slug:name>/settings/", rubrics.settings, name="rubric_settings"),
    path("rubrics/<slug:name>/versions/", rubrics.history, name="rubric_history"),
    path("rubrics/<slug:name>/versions/<int:pk>/", rubrics.version, name="rubric_version"),
    path("rubrics/<slug:name>/versions/<int:pk>/draft/", rubrics.start_draft, name="start_draft"),
    path("rubrics/<slug:name>/versions/<int:pk>/gate/", rubrics.gate, name="gate_version"),
    path("rubrics/<slug:name>/versions/<int:pk>/promote/", rubrics.promote, name="promote_version"),
    path("rubrics/<slug:name>/versions/<int:pk>/roll-back/", rubrics.rollback, name="roll_back_version"),
    path("judges/", judges.judges, name="judges"),
    path("judges/new/", judges.judge, name="new_judge"),
    path("judges/<int:pk>/", judges.judge, name="judge"),
    path("judges/<int:pk>/test/", judges.test_connection, name="test_judge"),
    path("policy/", policy.policy, name="policy"),
    path("policy/<slug:section>/", policy.policy, name="policy"),
]
