from django.urls import include, path

from annotation.api import generating, jobs, labeling, learning

in_a_project = [
    path("next/", labeling.next_task, name="api-next"),
    path("models/", learning.models, name="api-models"),
    path("models/<int:model_id>/", learning.model, name="api-model"),
    path("models/<int:model_id>/promote/", learning.promote, name="api-promote"),
    path("models/<int:model_id>/roll-back/", learning.roll_back, name="api-roll-back"),
    path("models/<int:model_id>/download/", learning.download, name="api-download-model"),
    path("sample/", generating.sample, name="api-sample"),
    path("loop/", generating.the_loop, name="api-loop"),
    path("score/", learning.score, name="api-score"),
    path("evaluations/", learning.evaluate, name="api-evaluate"),
    path("evaluations/<int:evaluation_id>/", learning.evaluation, name="api-evaluation"),
    path("jobs/<int:job_id>/", jobs.show, name="api-job"),
    path("jobs/<int:job_id>/cancel/", jobs.cancel, name="api-cancel-job"),
]

urlpatterns = [
    path("projects/<str:project>/", include(in_a_project)),
    path("leases/<uuid:lease_id>/submit/", labeling.submit, name="api-submit"),
    path("leases/<uuid:lease_id>/correct/", labeling.correct, name="api-correct"),
    path("leases/<uuid:lease_id>/candidates/", labeling.fresh, name="api-candidates"),
    path("leases/<uuid:lease_id>/skip/", labeling.skip, name="api-skip"),
]
