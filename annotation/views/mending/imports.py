"""An import's own page: who made its labels, and undoing it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.domain.corpus import acceptances
from annotation.domain.mending import label_makers, label_upkeep
from annotation.domain.mending.undoing import plan, undo
from annotation.domain.mending.undoing.outlook import Choices, Fate, Outlook
from annotation.forms.mending import LabelMakerForm, UndoForm
from annotation.models import Membership, Role
from annotation.views.access import FORM, page_of, posted, refusals_on, requires


@requires(Role.ADMIN)
def index(request: HttpRequest, member: Membership) -> HttpResponse:
    imports = member.project.imports.filter(published=True).order_by("-pk")
    return render(request, "mending/imports.html", {"page": page_of(request, imports)})


@requires(Role.ADMIN, FORM)
def show(request: HttpRequest, member: Membership, import_id: int) -> HttpResponse:
    origin = plan.find(member.project, import_id)
    makers = label_makers.makers(origin)
    form = LabelMakerForm(makers, posted(request))
    if form.is_valid():
        with refusals_on(form):
            return redirect(
                "job", member.project.slug, label_makers.start(origin, form.settings(), member.user).pk
            )
    labels = origin.annotations.count()
    context = {
        "import": origin,
        "holds": {
            "Problems": origin.problems.count(),
            "Solutions": origin.solutions.count(),
            "Labels": labels,
        },
        "makers": {label_makers.in_words(name): count for name, count in makers.items()},
        "upheld": labels - sum(makers.values()),
        "withdraws": acceptances.rests_on_import(origin) and label_upkeep.WITHDRAWS_ACCEPTANCE,
        "form": form,
    }
    return render(request, "mending/imported.html", context)


@requires(Role.ADMIN, FORM)
def undo_import(request: HttpRequest, member: Membership, import_id: int) -> HttpResponse:
    origin = plan.find(member.project, import_id)
    outlook = Outlook(origin, Choices())
    form = UndoForm(outlook, posted(request))
    if form.is_valid():
        with refusals_on(form):
            job = undo.start(origin, form.choices(), member.user, form.cleaned_data["work_seen"])
            return redirect("job", member.project.slug, job.pk)
    # If the page is shown again, it shows the work that there is now.
    if form.is_bound:
        form.data = {**request.POST.dict(), **form.initial}
    has_choice = outlook.work_at_stake or outlook.trained_at_stake
    all_of_it = Outlook(origin, Choices(work=Fate.DELETE, trained=Fate.DELETE)) if has_choice else outlook
    going, most = outlook.plan.going(), all_of_it.plan.going()
    nouns = {"problems": "Problems", "solutions": "Solutions", "annotations": "Imported labels"}
    context = {
        "import": origin,
        "form": form,
        "outlook": outlook,
        "going": [(noun, going[key], most[key] - going[key]) for key, noun in nouns.items()],
        "notes": list(all_of_it.notes()),
        "in_the_way": undo.in_the_way(member.project),
    }
    return render(request, "mending/undo.html", context)
