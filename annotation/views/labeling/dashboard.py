from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation.domain.labeling import standing, statistics
from annotation.models import Membership, Role
from annotation.views.access import requires
from annotation.views.labeling import tag_charts


@requires(Role.RESEARCHER)
def dashboard(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    labels = statistics.made_here(project)
    team = [
        (who, figures)
        for who, figures in statistics.team_figures(project)
        if figures.tasks or who.role == Role.LABELER
    ]
    context = {
        "completion": statistics.completion(project),
        "by_day": statistics.by_day(labels),
        "by_generation": statistics.by_generation(project),
        "mix": statistics.rating_mix(labels),
        "tags": tag_charts.context(project),
        "team": team,
        "tasks": sum(figures.tasks for _, figures in team),
        "most_tasks": max((figures.tasks for _, figures in team), default=0),
        "slowest": max((figures.seconds_a_step or 0 for _, figures in team), default=0),
        "screening_is_on": standing.screening_is_on(project),
    }
    return render(request, "labeling/dashboard.html", context)
