"""The report of hours and cost."""

from datetime import timedelta

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.utils import timezone

from annotation.domain.people import hours
from annotation.downloads import attachment
from annotation.forms.people import HoursForm
from annotation.models import Membership, Role
from annotation.views.access import requires


@requires(Role.ADMIN)
def report(request: HttpRequest, member: Membership) -> HttpResponseBase:
    project, today = member.project, timezone.localdate()
    month_before = today.replace(day=1) - timedelta(days=1)
    this_month = {"since": today.replace(day=1).isoformat(), "until": today.isoformat(), "per": "hour"}
    form = HoursForm(project, this_month | request.GET.dict())
    lines = hours.report(project, form.terms, form.own_rates()) if form.is_valid() else []
    if form.is_valid() and "csv" in request.GET:
        name = f"{project.slug}-hours-{form.terms.since}-to-{form.terms.until}.csv"
        return attachment([hours.csv_with_audit(member, lines, form.terms)], name, "text/csv; charset=utf-8")
    context = {
        "form": form,
        "lines": [(line, form.rate_of(line.member)) for line in lines if line.member],
        "total": hours.total(lines),
        "most_hours": max((line.work.hours for line in lines), default=0),
        "months": {
            "This month": (this_month["since"], this_month["until"]),
            "Last month": (month_before.replace(day=1).isoformat(), month_before.isoformat()),
        },
        "zone": timezone.get_current_timezone_name(),
    }
    return render(request, "people/team/hours.html", context)
