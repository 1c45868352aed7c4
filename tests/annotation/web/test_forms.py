"""Every form, sent as it is rendered, with each of its choices, and then twice in a row.

The forms are found by following links, so a new one is tested without being named here.
"""

import json
import re
from collections import Counter
from contextlib import contextmanager
from copy import deepcopy
from urllib.parse import urljoin, urlsplit

import pytest
from bs4 import BeautifulSoup
from django.core.files.base import ContentFile
from django.db import connection, transaction
from django.test import Client
from django.urls import resolve

from annotation.domain.corpus import grading, regrading
from annotation.domain.exchange import importing, previewing
from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_types import NoParameters
from annotation.domain.labeling.batch_settings import BatchPlan
from annotation.domain.loop import batch_selection, loop_policy
from annotation.domain.people import team, tokens
from annotation.models import Role, Solution
from tests import forms
from tests.judges import furnish_with_judges
from tests.mending import furnish_for_mending
from tests.needs import ROOT
from tests.world import PASSWORD, sums

NEW_PASSWORD = "another long passphrase"
# What a person would type into a required field that starts empty.
TYPED = {
    "name": "some/name",
    "problem": "What is 1 + 1?",
    "completion": "It is 2.",
    "username": "newcomer",
    "old_password": PASSWORD,
    **dict.fromkeys(("password", "password1", "password2", "new_password1", "new_password2"), NEW_PASSWORD),
}
# By page: what it takes instead, and what must go with a choice for that to matter.
TYPED_ON = {
    "delete-project": {"confirm": "Sums"},
    "erase-member": {"confirm": "sums-labeler"},
    "releases": {"name": "v1"},
    "sign-in": {"username": "sums-labeler", "password": PASSWORD},
}
# By page: one of two fields of which either will do, so that neither is marked as required.
EITHER = {"add-model": ["name"], "try": ["completion"]}
GOES_WITH = {
    ("new-batch", "blind_share"): {"suggest": ["judges"]},
    ("machines", "teacher"): {"method": ["teacher"]},
    ("machines", "generator_url"): {"method": ["judge"]},
}
# Pages whose links differ in what they offer, so that the first of each is not enough.
EVERY_ONE = {"job", "model", "batch", "member"}
# These forms are in dialogs that a script answers, and tests/browser drives them.
SCRIPTED = {"labeling/workbench_page.html"}
RENEWS_SESSION = {"sign-in", "join", "change-password"}
BOOKKEEPING = re.compile(r"django_session|annotation_sentform")


def furnish(world, chat):
    """Bring about every state in which a page shows a form, and return the pages that no link leads to."""
    world.load(sums(12, step_scores=[0.9, 0.5, 0.2]) + sums(2, 20, ratings=[1, -1]))
    world.load(sums(2, 30, ratings=[1, -1]) + sums(2, 32, ratings=[1, 1, 1]), split="test")
    world.sample(chat, n=1, sample_budget=1)
    world.batch(2, overlap=2)
    world.label(world.labeler, [1, -1])
    world.label(world.teammate, [-1])
    world.make_gold(1, "hidden")
    furnish_with_judges(world, chat)
    first, second = world.train(), world.train()
    world.train(kind="orm")
    mending = furnish_for_mending(world)
    batch_selection.start(world.admin, BatchPlan(size=2, model="imported"), preview=True)
    rows = ContentFile(json.dumps(sums(1, 40, ratings=[1, -1])), "rows.json")
    checked = importing.start_upload(previewing.PREVIEW_IMPORT, world.admin, rows, importing.Options())
    Solution.objects.filter(pk=world.solutions()[0].pk).update(grade="undecided")
    regraded = regrading.start(world.admin, preview=True)
    world.run_queued()
    job_queue.cancel(grading.GRADE.enqueue(world.project, NoParameters()))
    grading.GRADE.enqueue(world.project, NoParameters())
    loop_policy.start_loop(world.project, loop_policy.Policy())
    tokens.new(world.admin.user)
    return [
        *mending,
        world.url("import-preview", checked.pk),
        world.url("job", regraded.pk),
        f"{world.url('compare-models')}?model={first.pk}&model={second.pk}",
        "/sign-on/",
        f"/join/{team.invite(world.admin, Role.LABELER)}/",
    ]


@contextmanager
def undone(client):
    cookies = deepcopy(client.cookies)
    with transaction.atomic():
        yield
        transaction.set_rollback(True)
    client.cookies = cookies


def target_of(form):
    return resolve(urlsplit(form.url).path).url_name


def crawl(client, queue, rendered):
    """Yield each distinct form of the pages that can be reached, and add their templates to `rendered`."""
    pages, seen = set(), set()
    for url in queue:
        name = resolve(urlsplit(url).path).url_name
        if (key := url if name in EVERY_ONE else name) in pages:
            continue
        pages.add(key)
        with undone(client):
            response = client.get(url)
        if response.streaming:
            response.getvalue()
        if response.status_code != 200 or "html" not in response["Content-Type"]:
            continue
        page = BeautifulSoup(response.text, "html.parser")
        queue.extend(urljoin(url, link["href"]) for link in page.select("a[href^='/']:not([href^='/api/'])"))
        rendered.update(template.name for template in response.templates)
        for tag in page.select("form:not([method=dialog])"):
            form = forms.read(tag, url)
            buttons = (name for button in form.buttons for name in button)
            if (key := (target_of(form), form.method, *form.values, *buttons)) not in seen:
                seen.add(key)
                yield form


def send(client, form, values):
    """Return the response, and the rows that were written."""
    written = []

    def watch(run, sql, parameters, *more):
        if sql.startswith(("INSERT", "UPDATE", "DELETE")) and not BOOKKEEPING.search(sql):
            written.append(re.sub(r"\d{4}-\d\d-\d\d[ T][\d:.]+|datetime\([^)]*\)", "", f"{sql} {parameters}"))
        return run(sql, parameters, *more)

    typed = TYPED | TYPED_ON.get(target_of(form), {})
    to_type = form.to_type + EITHER.get(target_of(form), [])
    values = form.values | {name: [typed.get(name, "Typed")] for name in to_type} | values
    if "file" in form.to_type:
        values["file"] = ContentFile(json.dumps(sums(1, 50)), "more.json")
    with connection.execute_wrapper(watch):
        if form.method == "post":
            response = client.post(form.url, values)
        else:
            response = client.get(form.url.partition("?")[0], values)
        if response.streaming:
            response.getvalue()
    return response, written


def errors_on(response):
    if response.streaming or "html" not in response["Content-Type"]:
        return []
    page = BeautifulSoup(response.text, "html.parser")
    return [error.text for error in page.select(".errorlist li, .notice.error:not([hidden])")]


def faults(client, form):
    def attempt(values):
        with undone(client):
            return send(client, form, values)

    for button in form.buttons:
        with undone(client):
            first, _ = send(client, form, button)
            if first.status_code not in (200, 302) or errors_on(first):
                yield f"{button} is refused as rendered: {first.status_code} {errors_on(first)}"
            second, written = send(client, form, button)
            # A form that renews the session cannot be answered as before, and site.js never sends one twice.
            alike = second.get("Location") == first.get("Location") or target_of(form) in RENEWS_SESSION
            if form.method == "post" and (written or not alike):
                yield f"{button} acts again when it is sent twice: {second.status_code} {written[:1]}"
    for name, states in form.choices.items():
        if repeated := [state for state, n in Counter(map(tuple, states)).items() if n > 1]:
            yield f"Several choices of {name} send {repeated}"
        effects = []
        for state in states:
            response, written = attempt(
                form.buttons[0] | GOES_WITH.get((target_of(form), name), {}) | {name: state}
            )
            if response.status_code not in (200, 302) or "valid choice" in str(errors_on(response)):
                yield f"{name}={state} gives {response.status_code} {errors_on(response)}"
            effects += [tuple(written)] if written else []
        if len(effects) > 1 and len(set(effects)) == 1:
            yield f"The choice of {name} changes nothing"


@pytest.mark.slow
@pytest.mark.one_stack
def test_every_form_works_as_rendered_with_each_choice_and_acts_once(world, chat):
    *unlinked, invitation = furnish(world, chat)
    admin, visitor = Client(enforce_csrf_checks=True), Client(enforce_csrf_checks=True)
    admin.force_login(world.admin.user)
    rendered, found = set(), []
    for client, pages in ((admin, [world.url("home"), *unlinked]), (visitor, [invitation, "/sign-in/"])):
        # The first page that has a form sets the CSRF cookie.
        client.get(pages[0])
        for form in crawl(client, pages, rendered):
            found += [f"{target_of(form)}: {fault}" for fault in faults(client, form)]
    assert found == [], "\n".join(found)
    folder = ROOT / "templates"
    with_forms = {str(p.relative_to(folder)) for p in folder.rglob("*.html") if "<form" in p.read_text()}
    assert with_forms - SCRIPTED - rendered == set()
