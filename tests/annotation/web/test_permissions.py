"""Every route, as everyone. A new route fails here until it has a rule."""

import re
from copy import deepcopy

import pytest
from bs4 import BeautifulSoup
from django.core.files.base import ContentFile
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from annotation.domain.exchange import importing, previewing, releases
from annotation.domain.people import team, tokens
from annotation.models import Role
from tests.world import sums

VISITORS = ("anonymous", "outsider", "labeler", "researcher", "admin")
ALLOWED = {
    "anyone": set(VISITORS),
    "no one": set(),
    "signed in": set(VISITORS[1:]),
    "an admin of any project": {"outsider", "admin"},
    "labeler": set(VISITORS[2:]),
    "researcher": set(VISITORS[3:]),
    "admin": {"admin"},
    "the lease's holder": {"labeler"},
}
RULES = {
    "anyone": "health sign-in sign-out join reset-password api-schema api-docs "
    "sign-on-start sign-on-callback",
    "no one": "api-no-route",
    "signed in": "start projects change-password tokens api-projects sign-on",
    "an admin of any project": "new-project storage",
    "labeler": "home label preview my-work instructions instructions-version tutorial api-next",
    "the lease's holder": "lease draft submit skip correct candidates api-submit api-correct api-skip "
    "api-candidates",
    "researcher": "batches new-batch batch close-batch models promote jobs job cancel-job dashboard "
    "problems solutions solution labels train add-model compare-models try model roll-back download-model "
    "score evaluate evaluation evaluation-json evaluation-csv api-models api-model api-promote "
    "api-roll-back api-download-model api-score api-evaluations api-evaluation api-job api-cancel-job "
    "run-again judges new-judge judge judge-terms run-judge rubric-trial accept-verdicts api-judges "
    "sample loop stop-loop pin machines open-previewed api-sample api-loop studies study study-file "
    "api-status api-problems api-solutions api-solution api-labels api-batches api-preview-batch api-batch "
    "problem assign-batch return-batch api-assign-batch api-return-batch "
    "api-close-batch api-reopen-batch api-retrain api-autolabel api-studies api-study api-jobs",
    "admin": "edit-instructions import export move-problems review ruling overrule gold edit-gold "
    "retire-gold team withdraw-invitation member password-link settings resplit correct-grade import-preview "
    "rejects fetch releases release download-release api-imports api-preview-import api-rejects api-fetch "
    "audit-verdicts apply-verdicts withdraw-verdicts send-rest api-autoaccept "
    "regrade api-regrade api-preview-regrade "
    "imports imported undo-import correct-answer answers apply-answers confirm-move moves take-back-move "
    "api-undo-import api-label-maker api-correct-answer api-answers "
    "api-outcomes api-export api-releases api-download-release audit "
    "project-storage archive-project delete-project delete-model webhooks kind hours api-hours erase-member",
}
RULE_OF = {name: rule for rule, names in RULES.items() for name in names.split()}


def routes(patterns=None, above=()):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        arguments = (*above, *pattern.pattern.regex.groupindex)
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, arguments)
        else:
            yield pattern.name, arguments


ROUTES = dict(routes())


def furnish(world):
    """One of everything, as the arguments that routes take."""
    world.load(sums(2, step_scores=[0.87654321] * 3, correct=False, generator="secret-generator"))
    [question] = world.make_gold(1, "screening")
    world.batch()
    skipping = world.load([*sums(1, 9, ratings=[-1]), {"id": 1}], skip_bad_rows=True)
    releases.start(world.admin, "v1", releases.Options())
    world.run_queued()
    model = world.project.model_versions.get()
    report = {"best_of_n": {}, "breakdowns": {}}
    return {
        "evaluation_id": world.project.evaluations.create(model=model, report=report).pk,
        "project": world.project.slug,
        "lease_id": world.label(world.labeler, [-1]).lease_id,
        "solution_id": question.solution_id,
        "problem_id": question.solution.problem_id,
        "move_id": world.project.split_moves.create(to="test").pk,
        "model_id": model.pk,
        "judge_id": world.project.judges.create(name="critic").pk,
        "job_id": world.project.jobs.get(kind="batch").pk,
        "preview_id": importing.start_upload(
            previewing.PREVIEW_IMPORT, world.admin, ContentFile("", "a"), importing.Options()
        ).pk,
        "import_id": skipping["import"],
        "study_id": world.project.studies.create(name="transfer", report={}).pk,
        "member_id": world.teammate.pk,
        "token": team.invite(world.admin, Role.LABELER),
        "invitation_id": world.project.invitations.get().pk,
        **{
            "generation": 1,
            "number": 1,
            "version": 0,
            "seen": 0,
            "uidb64": "x",
            "name": "v1",
            "ending": "svg",
            "rest": "x/",
        },
    }


def address(name, arguments):
    return reverse(name, kwargs={key: arguments[key] for key in ROUTES[name]})


def signed_in(member):
    client = Client()
    if member:
        client.force_login(member.user)
        client.defaults["HTTP_AUTHORIZATION"] = f"Token {tokens.new(member.user)}"
    return client


def visit(client, method, url):
    """The response, with whatever the request changed undone."""
    cookies = deepcopy(client.cookies)
    with transaction.atomic():
        response = client.generic(method.upper(), url)
        if response.streaming:
            # Reading it closes its file.
            response.getvalue()
        transaction.set_rollback(True)
    client.cookies = cookies
    return response


def outcome(response):
    to_sign_in = getattr(response, "url", "").startswith("/sign-in/?next=")
    return "sign in" if to_sign_in or response.status_code == 401 else response.status_code


def test_every_route_has_a_stated_rule():
    assert sorted(ROUTES) == sorted(RULE_OF)
    assert len(list(routes())) == len(ROUTES)


@pytest.mark.parametrize("rule", RULES)
def test_a_route_lets_in_exactly_those_that_its_rule_names(world, elsewhere, rule):
    arguments = furnish(world)
    members = (None, elsewhere.admin, world.labeler, world.researcher, world.admin)
    for visitor, member in zip(VISITORS, members, strict=True):
        client = signed_in(member)
        for name in RULES[rule].split():
            responses = [visit(client, method, address(name, arguments)) for method in ("get", "post")]
            outcomes = set(map(outcome, responses)) - {405}
            if visitor in ALLOWED[rule]:
                assert outcomes, (name, visitor)
                assert outcomes <= {200, 202, 204, 302, 400, 409}, (name, visitor)
            elif visitor == "anonymous" and ALLOWED[rule]:
                assert outcomes == {"sign in"}, name
            else:
                hidden = visitor == "outsider" or rule in ("the lease's holder", "no one")
                assert outcomes == {404 if hidden else 403}, (name, visitor)


def test_another_projects_rows_cannot_be_reached_by_id(world, elsewhere):
    arguments, client = furnish(elsewhere) | {"project": world.project.slug}, signed_in(world.admin)
    by_id = [
        name
        for name, keys in ROUTES.items()
        if "project" in keys and any("_id" in k or k == "name" for k in keys)
    ]
    for name in by_id:
        statuses = {visit(client, method, address(name, arguments)).status_code for method in ("get", "post")}
        assert statuses - {405} == {404}, name


def test_nothing_that_would_bias_a_labeler_reaches_one(world):
    arguments = furnish(world)
    secrets = re.compile(
        r"8765|0\.67|secret-generator|convincing|top.scoring|\bgold\b|Because\.|verifier|\bgrade|score", re.I
    )
    seen = ""
    for name, rule in RULE_OF.items():
        if "labeler" in ALLOWED[rule] and name != "api-schema":
            for method in ("get", "post"):
                text = visit(signed_in(world.labeler), method, address(name, arguments)).text
                assert not secrets.findall(re.sub(r"[\w-]{30,}", "", text)), name
                seen += text
    assert "+ 2 + 3?" in seen
    assert secrets.search(visit(signed_in(world.researcher), "get", world.url("batch", 1)).text)


def test_navigation_shows_each_role_only_pages_that_it_can_open(world):
    counts = []
    for member in (world.labeler, world.researcher, world.admin):
        client = world.client(member)
        links = set(re.findall(r'href="(/projects/[^"]*)"', client.get(world.url("home")).text))
        assert {client.get(link).status_code for link in links} == {200}
        counts.append(len(links))
    assert counts[0] < counts[1] < counts[2]


def test_the_sidebar_opens_only_the_section_of_the_page(world):
    def entries(member, name):
        page = BeautifulSoup(world.client(member).get(world.url(name)).text, "html.parser")
        return [link.text + ("*" if link.get("aria-current") else "") for link in page.select(".side a")]

    assert entries(world.admin, "home") == [
        "Home*",
        "Label",
        "Data",
        "Batches",
        "Quality",
        "Models",
        "Jobs",
        "Project",
    ]
    assert entries(world.admin, "machines")[3:7] == ["Batches", "Judges*", "Loop", "Quality"]
    assert entries(world.researcher, "problems")[2:6] == ["Data", "Browse*", "Sample", "Batches"]
    assert entries(world.labeler, "my-work") == ["Home", "Label", "My work*", "Instructions"]


def test_a_session_is_no_key_to_the_api_and_pages_need_the_csrf_token(world):
    assert world.client(world.labeler).post(f"/api/v1/projects/{world.project.slug}/next/").status_code == 401
    strict = Client(enforce_csrf_checks=True)
    strict.force_login(world.admin.user)
    assert strict.post(world.url("resplit")).status_code == 403
