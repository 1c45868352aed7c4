"""A project's webhooks, and the log of their messages."""

from datetime import datetime

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from annotation.domain.jobs import worker_status
from annotation.domain.webhooks import hosts, managing, sending
from annotation.forms.core import WebhookForm
from annotation.models import Membership, Role
from annotation.views.access import FORM, page_of, posted, refusals_on, requires, row_id
from annotation.views.resending import secret_to_show, show_once


def _act(request: HttpRequest, member: Membership) -> bool:
    """Do what a button in one of the tables asks, and return whether one was pressed."""
    webhooks, given = member.project.webhooks, request.POST
    if "remove" in given:
        managing.remove(member, get_object_or_404(webhooks, pk=row_id(given["remove"])))
        messages.success(request, "The webhook is removed, with its log.")
    elif "test" in given:
        managing.send_test(get_object_or_404(webhooks, pk=row_id(given["test"])))
    elif "again" in given:
        managing.send_again(get_object_or_404(managing.log(member.project), pk=row_id(given["again"])))
    else:
        return False
    return True


@requires(Role.ADMIN, FORM)
def index(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    if _act(request, member):
        return redirect("webhooks", project.slug)
    form = WebhookForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            webhook = managing.add(member, form.cleaned_data["url"], form.cleaned_data["events"])
            return show_once(request, request.path, webhook.secret)
    page = page_of(request, managing.log(project))
    waiting = [delivery.due_at for delivery in page if delivery.due_at]
    context = {
        "form": form,
        "secret": secret_to_show(request),
        "hosts": hosts.allowed(),
        "webhooks": project.webhooks.order_by("pk"),
        "page": page,
        "log": [
            (
                delivery,
                hosts.origin(delivery.webhook.url),
                [(datetime.fromisoformat(one["at"]), one["outcome"]) for one in delivery.attempts],
            )
            for delivery in page
        ],
        "soon": any(due_at < timezone.now() + sending.HELD_FOR for due_at in waiting),
        "stranded": waiting and not worker_status.alive(worker_status.SCHEDULER).exists(),
    }
    return render(request, "webhooks/index.html", context)
