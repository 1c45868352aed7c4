from django.urls import path

from annotation.api import labeling

urlpatterns = [
    path("projects/<str:project>/next/", labeling.next_task, name="api-next"),
    path("leases/<uuid:lease_id>/submit/", labeling.submit, name="api-submit"),
    path("leases/<uuid:lease_id>/correct/", labeling.correct, name="api-correct"),
    path("leases/<uuid:lease_id>/skip/", labeling.skip, name="api-skip"),
]
