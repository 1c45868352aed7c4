import math

import pytest

from rewardmodel import Outcome, Progress, reward_function
from rewardmodel.network.encoding import PrefixTree, encode_labels
from rewardmodel.network.packing import pack
from rewardmodel.serving import contracts, remote
from rewardmodel.text.conversations import Conversation
from tests import traces
from tests.reward_servers import served

MESSAGES = traces.openai()


def test_a_conversation_has_a_score_for_each_of_the_agents_turns_in_any_form(scorer):
    forms = [MESSAGES, {"messages": MESSAGES}, ("", MESSAGES), {**traces.ANTHROPIC, "tools": None}]
    first, *others = scorer.score(forms)
    assert (first.steps, len(first.step_scores)) == (traces.STEPS, 3)
    for other in others:
        assert other.step_scores == pytest.approx(first.step_scores, abs=1e-4)
    [lost] = scorer.score([traces.openai(result="Lost.")])
    assert lost.step_scores[0] == pytest.approx(first.step_scores[0], abs=1e-4)
    assert lost.step_scores[1] != pytest.approx(first.step_scores[1], abs=1e-4)


def test_a_server_scores_it_alike_even_with_one_turn(scorer):
    pool = [MESSAGES, ("p", Conversation([MESSAGES[1], {"role": "assistant", "content": "a\n\nb"}]))]
    with served(scorer) as url:
        for ours, theirs in zip(scorer.score(pool), remote.connect(url).stream(pool), strict=True):
            assert (theirs.steps, theirs.tokens) == (ours.steps, ours.tokens)
            assert theirs.step_scores == pytest.approx(ours.step_scores, abs=1e-4)


@pytest.mark.parametrize(
    "messages",
    [[], [{}], MESSAGES[:2], [{"role": "x"}], traces.openai(result="a" * contracts.MAX_CHARACTERS)],
)
def test_a_request_without_a_sound_conversation_is_refused(messages):
    with pytest.raises(ValueError, match=r"message|characters"):
        contracts.SolutionInput(messages=messages)


def test_a_reward_is_for_the_completions_own_turns_and_counts_tool_calls(scorer):
    [whole], reward = scorer.score([MESSAGES]), reward_function(scorer)
    prompts, completions = zip(*((MESSAGES[:cut], MESSAGES[cut:]) for cut in (2, 4, 7)), strict=True)
    expected = [whole.score, math.prod(whole.step_scores[1:]), 0]
    assert reward(prompts, completions) == pytest.approx(expected, abs=1e-4)
    assert reward([MESSAGES[:2]], [MESSAGES[2:3]]) == pytest.approx(whole.step_scores[:1], abs=1e-4)


def test_context_is_neither_pooled_nor_a_target(scorer):
    tokenizer = scorer._model.tokenizer
    tree = PrefixTree(tokenizer)
    branch = tree.add(*Conversation(MESSAGES).model_input())
    [packed] = pack(tree, [branch], 0)
    own = [packed.tokens[packed.spans[node].start : packed.spans[node].stop] for node in branch[1:]]
    assert [tokenizer.decode(tokens) for tokens in own] == [f"{step}\n" for step in traces.STEPS]


def test_an_outcome_past_the_limit_still_teaches_the_steps_that_fit(scorer):
    labels = encode_labels([Outcome("p", ("a", "b", "c" * 500), False)], scorer._model.tokenizer, Progress())
    assert (len(labels.targets), labels.all_ratings, labels.lost_solutions) == (2, [], 1)
