"""Routes, within a project, for mending imports, answers, splits and batches."""

from django.urls import path

from annotation.views.corpus import moves, problem
from annotation.views.labeling import batches
from annotation.views.mending import imports

urlpatterns = [
    path("import/all/", imports.index, name="imports"),
    path("import/<int:import_id>/", imports.show, name="imported"),
    path("import/<int:import_id>/undo/", imports.undo_import, name="undo-import"),
    path("problems/<int:problem_id>/", problem.show, name="problem"),
    path("problems/<int:problem_id>/answer/", problem.correct, name="correct-answer"),
    path("problems/answers/", problem.answers_from_a_file, name="answers"),
    path("problems/answers/<int:job_id>/", problem.apply_answers, name="apply-answers"),
    path("problems/move/confirm/", moves.confirm, name="confirm-move"),
    path("problems/moves/", moves.index, name="moves"),
    path("problems/moves/<int:move_id>/take-back/", moves.take_back, name="take-back-move"),
    path("batches/<int:generation>/assignees/", batches.assign, name="assign-batch"),
    path("batches/<int:generation>/return/", batches.return_to_pool, name="return-batch"),
]
