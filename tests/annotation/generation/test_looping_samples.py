import pytest

from annotation.domain.labeling import batches
from rewardmodel.core.validation import MAX_STEPS
from tests.chat import reply
from tests.world import problems

LOOPS = ["So x = 4.\n\n", "1. a\n2. b\n", "Step 1: a. ", "---\n", r"\boxed{", "9", "<think>", "Wait.\n\n"]


@pytest.mark.parametrize("rate_thinking", [False, True])
def test_a_sample_that_loops_to_the_token_limit_is_stored_as_truncated(world, chat, rate_thinking):
    world.load(problems(1))
    world.project.rate_thinking = rate_thinking
    world.project.save()
    chat.answer = lambda body: reply(*(loop * (MAX_STEPS + 500) for loop in LOOPS), finish="length")
    assert world.sample(chat, n=len(LOOPS))["truncated"] == len(LOOPS)
    assert all(s.step_count <= MAX_STEPS and not s.given_answer for s in world.solutions())
    assert len(world.export("solutions")) == len(LOOPS)
    assert not batches.pool(world.project).exists()


def test_a_sample_that_loops_past_the_step_limit_and_then_answers_is_truncated_too(world, chat):
    world.load(problems(1))
    completion = "So x = 4.\n\n" * MAX_STEPS + r"\boxed{5}"
    chat.answer = lambda body: reply(completion, r"So \boxed{5}")
    assert world.sample(chat, n=2)["truncated"] == 1
    looping, whole = world.solutions()
    assert (looping.completion, looping.step_count, looping.grade) == (completion, MAX_STEPS, "undecided")
    assert (whole.truncated, whole.grade) == (False, "correct")
