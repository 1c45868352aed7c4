"""Chat servers as they really behave. The messages follow those of hosted models."""

import pytest

from rewardmodel.core.errors import Refusal
from rewardmodel.generators.chat import ChatServer
from rewardmodel.generators.interface import Request
from rewardmodel.generators.settings import GeneratorSettings
from rewardmodel.grading import Grader
from rewardmodel.labelers import Subject, rollouts
from tests.chat import reply


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr("rewardmodel.generators.chat.PROVIDER_PAUSE", 0)


def refuse(message, **more):
    return 400, {"error": {"message": message, **more}}, {}


def ask(chat, requests=1, n=1):
    notes = []
    server = ChatServer(GeneratorSettings(generator_model="m", generator_url=chat.url), log=notes.append)
    asked = (Request(i, [{"role": "user", "content": f"Prompt {i}"}], n) for i in range(requests))
    return [one for _, replies in server.generate(asked) for one in replies], notes


def test_refused_parameters_are_dropped_or_renamed_once_for_all_requests(chat):
    def answer(body):
        if "max_tokens" in body:
            return refuse("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "temperature" in body and "top_p" in body:
            return refuse("`temperature` and `top_p` cannot both be specified for this model.")
        return refuse("Invalid JSON payload received.", param="seed") if "seed" in body else reply("Yes")

    chat.answer = answer
    replies, notes = ask(chat, 30)
    assert [one.text for one in replies] == ["Yes"] * 30
    assert chat.requests[-1].keys() == {"model", "messages", "temperature", "max_completion_tokens"}
    assert [note.split("`")[1] for note in notes] == ["max_tokens", "top_p", "seed"]


def test_a_prompt_that_is_too_long_changes_no_parameter(chat):
    chat.answer = lambda body: refuse("'max_tokens' or 'max_completion_tokens' is too large for the context.")
    [one], notes = ask(chat)
    assert ("too large" in one.refusal, notes, len(chat.requests)) == (True, [], 1)


def test_a_server_that_goes_on_naming_a_parameter_is_not_asked_without_end(chat):
    chat.answer = lambda body: refuse("Unsupported: seed, max_tokens, max_completion_tokens")
    [one], _ = ask(chat)
    assert (bool(one.refusal), len(chat.requests)) == (True, 3)


@pytest.mark.parametrize(
    ("fault", "tried_again"),
    [
        ((200, {"error": {"message": "Provider down", "code": 502}}, {}), True),
        (reply("First wrong step: 1", finish="error"), True),
        (reply("First wrong step: 1", finish="content_filter"), False),
        ((403, {"error": {"message": "Flagged"}}, {}), False),
    ],
)
def test_a_fault_gives_no_text_and_one_that_may_pass_is_tried_again(chat, fault, tried_again):
    chat.answer = lambda body: fault if len(chat.requests) == 1 else reply("Yes")
    [one], _ = ask(chat)
    assert (one.text, bool(one.refusal)) == (("Yes", False) if tried_again else ("", True))
    chat.answer = lambda body: fault
    with pytest.raises(Refusal, match=r"Provider down|finish_reason|Flagged"):
        ask(chat, 40)


def test_a_refused_rollout_is_not_a_failed_one(chat):
    chat.answer = lambda body: reply(r"\boxed{0}") if body["n"] == 8 else reply("", finish="content_filter")
    settings, refusals = GeneratorSettings(generator_model="m", generator_url=chat.url), []
    subject = Subject("1 + 1?", ["One.", r"\boxed{3}"], "2")
    with Grader() as grader:
        found = rollouts.label([subject], ChatServer(settings), settings, grader, on_refusal=refusals.append)
        assert (list(found), "content_filter" in refusals[0]) == ([(0, None)], True)
