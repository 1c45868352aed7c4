"""Routes, within a project, for mending imports, answers and batches."""

from django.urls import path

from annotation.api import batches, mending
from annotation.api.routing import route

urlpatterns = [
    path(
        "imports/<int:import_id>/undo/",
        route(mending.preview_undo, mending.undo_import),
        name="api-undo-import",
    ),
    path("imports/<int:import_id>/labels-by/", route(mending.change_label_maker), name="api-label-maker"),
    path("problems/<int:problem_id>/answer/", route(mending.correct_answer), name="api-correct-answer"),
    path("problems/answers/", route(mending.correct_answers), name="api-answers"),
    path("batches/<int:generation>/assignees/", route(batches.assign_batch), name="api-assign-batch"),
    path("batches/<int:generation>/return/", route(batches.return_to_pool), name="api-return-batch"),
]
