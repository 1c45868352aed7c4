"""Giving a project another kind."""

from django.db import transaction

from annotation.domain.core import kinds, projects
from annotation.domain.corpus import corrections
from annotation.domain.labeling import instructions
from annotation.models import Membership

TITLES = {
    "kind": "Kind",
    "tutorial": "Tutorial",
    "default_mode": "Default mode",
    "grades_answers": "Grade final answers against the reference",
    "tags": "Tags",
}


@transaction.atomic
def change(admin: Membership, kind: str) -> bool:
    """Set all that goes with the kind. Return whether the instructions follow, as edited ones do not."""
    project, graded = admin.project, admin.project.grades_answers
    projects.change_settings(project, kinds.settings_of(kind), TITLES, admin.user)
    if project.grades_answers != graded:
        corrections.grader_switched(project)
    return instructions.follow_kind(admin)
