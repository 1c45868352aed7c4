"""The instructions and the tutorial."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.domain.labeling import instructions, tutorial
from annotation.forms.labeling import InstructionsForm
from annotation.models import Membership, Role
from annotation.views.access import FORM, posted, refusals_on, requires
from annotation.views.labeling import workbench


@requires(Role.LABELER)
def read(request: HttpRequest, member: Membership, version: int | None = None) -> HttpResponse:
    latest = instructions.version(member.project)
    version = latest if version is None else version
    context = {"text": instructions.text(member.project, version), "version": version, "latest": latest}
    return render(request, "labeling/guidance/instructions.html", context)


@requires(Role.ADMIN, FORM)
def edit(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    latest = instructions.version(project)
    form = InstructionsForm(posted(request), initial={"text": instructions.text(project, latest)})
    if form.is_valid():
        with refusals_on(form):
            version = instructions.edit(member, form.cleaned_data["text"], form.cleaned_data["based_on"])
            messages.success(request, f"New tasks follow version {version} of the instructions.")
            return redirect("instructions", project.slug)
    history = project.instructions.select_related("author").order_by("-version")
    return render(
        request, "labeling/guidance/edit.html", {"form": form, "latest": latest, "history": history}
    )


@requires(Role.LABELER, FORM)
def lesson(request: HttpRequest, member: Membership, number: int = 1) -> HttpResponse:
    taught = tutorial.lesson(member.project, number)
    question = tutorial.question(member.project, taught)
    context = {"lesson": taught, "number": number, "count": len(tutorial.lessons(member.project))}
    if request.method != "POST":
        task = workbench.context(question, request.path, button="Check")
        return render(request, "labeling/guidance/tutorial.html", context | task)
    marked = tutorial.mark(member, number, workbench.answer(request))
    feedback = {
        "feedback": marked,
        "rows": list(zip(taught.steps, marked.ratings, strict=True)),
        "question": question,
        "transcript": question.transcript,
    }
    return render(request, "labeling/guidance/feedback.html", context | feedback)
