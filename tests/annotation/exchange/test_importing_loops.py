from rewardmodel.core.validation import MAX_STEPS


def test_a_sample_that_loops_past_the_step_limit_is_truncated_and_its_row_is_kept(world):
    loop = "".join(f"## Step {n}: Check again.\n" for n in range(MAX_STEPS + 5)) + r"\boxed{5}"
    rows = [{"problem": "p", "answer": "5", "completions": [loop, r"So \boxed{5}"]}]
    world.load(rows)
    world.load(rows)
    looping, whole = world.solutions()
    assert (looping.truncated, looping.step_count, looping.given_answer) == (True, MAX_STEPS, "")
    assert (looping.completion, whole.truncated, whole.grade) == (loop, False, "correct")
