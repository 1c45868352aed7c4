"""What scripts do beyond labeling, and what holds for every route."""

import os

import hypothesis
import pytest
import schemathesis
from django.test import Client
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from annotation.domain.people import tokens
from annotation.site.wsgi import application
from tests.world import sums, write_rows

EXAMPLES = int(os.environ.get("STEPMARK_FUZZ_EXAMPLES", "8"))
FUZZING = hypothesis.settings(
    derandomize=True,
    deadline=None,
    database=None,
    phases=[hypothesis.Phase.generate],
    suppress_health_check=list(hypothesis.HealthCheck),
)


@pytest.fixture
def api(world):
    return world.api(world.admin)


def test_an_upload_takes_options_and_gives_back_its_bad_rows(world, api):
    path = write_rows(world.folder / "rows.jsonl", [{"task": "p", "text": "a"}, {"text": "b"}])
    options = {"map": ["task=problem", "text=completion"], "split": "test", "skip_bad_rows": "true"}
    assert api.upload("imports/preview", path, **options).status_code == 202
    assert (world.run_queued()[0]["bad_rows"], world.solutions()) == (1, [])
    job = api.upload("imports", path, **options)["Location"]
    world.run_queued()
    [listed] = api.get("imports").json()["results"]
    assert api.client.get(job).json()["result"] == {"import": listed["import"], **listed["report"]}
    assert b'"text": "b"' in api.get(f"imports/{listed['import']}/rejects").getvalue()
    assert [row["split"] for row in api.get("problems").json()["results"]] == ["test"]


def test_a_cursor_gives_each_row_once_though_rows_are_added(world, api):
    world.load(sums(5, note="half of \ud83d"))
    page, seen = api.get("solutions", limit=2).json(), []
    world.load(sums(2, 5))
    while seen.extend(row["answer"] for row in page["results"]) or page["next"]:
        page = api.client.get(page["next"]).json()
    assert seen == list(map(str, range(5, 12)))


def test_outcomes_are_stored_all_or_none_and_null_goes_back_to_the_grader(world, api):
    world.load(sums(2, id="a") + sums(1, 2, id=-7))

    def outcomes(**query):
        return [row["correct"] for row in api.get("solutions", **query).json()["results"]]

    refused = api.post("outcomes", outcomes=[{"id": "a", "correct": False}, {"id": "b", "correct": False}])
    assert (refused.json(), outcomes()) == ({"detail": "No solution has the id 'b'."}, [True] * 3)
    stated = [{"id": "a", "correct": False}, {"id": -7, "correct": False}]
    assert (api.post("outcomes", outcomes=stated).json(), outcomes(id="-7")) == ({"solutions": 3}, [False])
    api.post("outcomes", outcomes=[{"number": world.solutions()[0].pk, "correct": None}])
    world.run_queued()
    assert outcomes() == [True, False, False]


def test_a_batch_is_opened_labelled_followed_and_closed(world, api):
    world.load(sums(3))
    wanted = world.solutions()[1].pk
    assert api.post("batches", size=5, overlap=2, solutions=[wanted]).status_code == 202
    world.run_queued()
    world.label(world.labeler, [1, -1])
    [label] = api.get("labels", solution=wanted).json()["results"]
    assert (label["first_error"], len(label["label"]["steps"])) == (1, 2)
    batch = api.get("batches/1").json()
    assert (batch["wanted"], batch["filled"], batch["agreement"]["pairs"]) == (2, 1, 0)
    assert (api.post("batches/1/close").json()["closed"], api.next().status_code) == (True, 204)
    assert (api.post("batches/1/reopen").json()["closed"], api.next().status_code) == (False, 200)
    assert api.get("export", format="trl").getvalue().decode() == world.exported("trl")


def test_every_error_has_one_shape(world, api, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 1000
    root = f"/api/v1/projects/{world.project.slug}"
    for status, response in (
        (401, Client().get(f"{root}/jobs/")),
        (403, world.api(world.labeler).get("jobs")),
        (404, api.get("jobs/99999999999999999999")),
        (404, api.get("nowhere")),
        (404, api.client.post(f"{root}/next")),
        (404, api.get("jobs", cursor="cD14")),
        (405, api.get("next")),
        (400, api.get("solutions", limit=0)),
        (400, api.get("solutions", spilt="test")),
        (400, api.get("export", since="yesterday")),
        (400, api.post("imports")),
        (413, api.post("batches", size="1" * 1000)),
        (415, api.client.post(f"{root}/batches/", "size=1", "text/plain")),
    ):
        assert (response.status_code, [type(response.json()["detail"])] * len(response.json())) == (
            status,
            [str],
        )


def test_a_rate_limit_holds_back_one_user_in_one_kind_of_call(world, api, settings):
    settings.RATE_LIMITS = {**settings.RATE_LIMITS, "read": "2/minute"}
    responses = [api.get("jobs") for _ in range(3)]
    assert [response.status_code for response in responses] == [200, 200, 429]
    assert (0 < int(responses[2]["Retry-After"]) <= 60, list(responses[2].json())) == (True, ["detail"])
    assert (api.next().status_code, world.api(world.researcher).get("jobs").status_code) == (204, 200)


def test_a_token_is_shown_once_stored_as_a_hash_and_revoked_only_by_its_owner(world):
    client = world.client(world.labeler)
    token = client.post("/tokens/", {"new": ""}, follow=True).context["made"]
    [stored] = tokens.of(world.labeler.user).values()
    assert token not in str(stored) + client.get("/tokens/").text
    script = Client(headers={"Authorization": f"Token {token}"})
    assert world.client(world.admin).post("/tokens/", {"revoke": stored["token_key"]}).status_code == 404
    assert script.get("/api/v1/projects/").json()["results"][0]["role"] == "labeler"
    client.post("/tokens/", {"revoke": stored["token_key"]})
    assert script.get("/api/v1/projects/").status_code == 401


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_answer_that_departs_from_the_schema(
    transactional_db, world, settings
):
    settings.RATE_LIMITS = {}
    world.load(sums(40, step_scores=[0.5] * 3) + sums(2, 50, ratings=[1, -1], id="a"))
    world.load(sums(2, 60), split="test")
    world.batch(20)
    headers = {"Authorization": f"Token {tokens.new(world.admin.user)}"}
    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/", application)
    schema.config.generation.update(with_security_parameters=False)
    real = {
        "project": world.project.slug,
        "lease_id": str(world.take(world.admin).pk),
        "generation": 1,
        "job_id": world.project.jobs.last().pk,
        "model_id": world.project.model_versions.get().pk,
        "solution_id": world.solutions()[0].pk,
    }
    operations, statuses = [result.ok() for result in schema.get_all_operations()], set()
    for operation in operations:
        takes_input = operation.body or operation.query
        for mode in schemathesis.GenerationMode if takes_input else [schemathesis.GenerationMode.POSITIVE]:

            @hypothesis.settings(FUZZING, max_examples=EXAMPLES if takes_input else 1)
            @hypothesis.given(operation.as_strategy(generation_mode=mode))
            def call(case):
                case.path_parameters = {
                    key: real.get(key, value) for key, value in (case.path_parameters or {}).items()
                }
                response = case.call(headers=headers)
                statuses.add(response.status_code)
                case.validate_response(response, checks=[not_a_server_error, response_schema_conformance])

            call()
    assert len(operations) > 40
    assert statuses >= {200, 202, 400, 404}
    assert not statuses & {401, 429}
