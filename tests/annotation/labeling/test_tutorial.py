import json

import pytest


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        ({"ratings": [1, 1, 1]}, "<b>Right.</b>"),
        ({"ratings": [0, 0, 0]}, "Neutral is for one that adds nothing"),
        ({"steps": [{"flags": [0]}] * 3}, "<b>Not quite.</b>"),
        ({"ratings": [1, -1]}, "Compare your ratings"),
        ({"ratings": [1, 1, 1], "finish_reason": "give_up", "comment": "no"}, "Compare your ratings"),
    ],
)
def test_only_the_expected_ratings_are_right(world, answer, told):
    page = world.client(world.labeler).post(world.url("tutorial", 1), {"answer": json.dumps(answer)}).text
    assert told in page
    assert ("<b>Right.</b>" in page) == (answer == {"ratings": [1, 1, 1]})
