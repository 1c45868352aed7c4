"""Routes for running a lab: storage and deletion, hours, erasing, webhooks and single sign-on."""

from django.urls import include, path

from annotation.views.core import storage, webhooks
from annotation.views.labeling import kinds
from annotation.views.people import erasing, hours, sign_on

in_a_project = [
    path("settings/kind/", kinds.settings, name="kind"),
    path("settings/storage/", storage.of_a_project, name="project-storage"),
    path("settings/archive/", storage.archive, name="archive-project"),
    path("settings/delete/", storage.delete_project, name="delete-project"),
    path("settings/webhooks/", webhooks.index, name="webhooks"),
    path("models/<int:model_id>/delete/", storage.delete_model, name="delete-model"),
    path("team/hours/", hours.report, name="hours"),
    path("team/<int:member_id>/erase/", erasing.erase, name="erase-member"),
]

urlpatterns = [
    path("storage/", storage.of_all_projects, name="storage"),
    path("sign-on/", sign_on.account, name="sign-on"),
    path("sign-on/start/", sign_on.start, name="sign-on-start"),
    path("sign-on/callback/", sign_on.callback, name="sign-on-callback"),
    path("projects/<str:project>/", include(in_a_project)),
]
