"""Grading stored solutions again: first a preview, whose page has the button that does it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from annotation.domain.corpus import regrading
from annotation.models import Membership, Role
from annotation.views.access import POST, requires


@requires(Role.ADMIN, POST)
def regrade(request: HttpRequest, member: Membership) -> HttpResponse:
    job = regrading.start(member, preview="apply" not in request.POST)
    return redirect("job", member.project.slug, job.pk)
