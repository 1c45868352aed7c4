import pytest

from rewardmodel.text.answers import final_answer


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (r"Try \boxed{2}. No: \boxed{\frac{3}{4}}.", r"\frac{3}{4}"),
        (r"$\boxed{\{1, 2\}}$", r"\{1, 2\}"),
        (r"$\boxed 7$", "7"),
        ("2 + 2 = 4\n#### 1,004", "1,004"),
        ("It is four. #### 4", "4"),
        ("Sum.\r\n#### 4\r\nThanks", "4"),
        ("Sum.\nA: -3.5", "-3.5"),
        ("Sum.\n\n# Answer\n\n\\frac{1}{2}", r"\frac{1}{2}"),
        ("**Final Answer:** 12 cm", "12 cm"),
        ("Final Answer: The final answer is $x + 1$. I hope it is correct.", "x + 1"),
        ("So the answer is 3.5. Next comes more.", "3.5"),
        ("The answer is **18**.", "18"),
        ("The answer is $18.", "$18"),
        ("The answer is 5!", "5!"),
        ("The answer is 7 because it is prime.", "7"),
        ("The answer is:\n\\[\nx = 2.\n\\]", "x = 2"),
        ("The answer is Maria.", "Maria"),
        (r"\boxed{2}, or rather the answer is 3.", "3"),
        (r"The answer is 3. Or \boxed{2}", "2"),
        (r"\boxed{2}. The answer is correct.", "2"),
        (r"\boxed{2}. So the answer is the sum of the 3 roots.", "2"),
        ("\\boxed{2}\n#### 3. Check the sum\nIt holds.", "2"),
        (r"<think>\boxed{1}</think>\boxed{2}", "2"),
    ],
)
def test_the_last_marked_answer_is_found(text, answer):
    assert final_answer(text) == answer


@pytest.mark.parametrize(
    "text",
    [
        "",
        "So there are 5.",
        r"The answer is \boxed{\frac{1}{",
        r"The answer is $\boxed{}$.",
        "The answer is not 4.",
        "#### Step 2: Add\nThen we",
        "The options are\nA: 4\nB: 5",
        "Consider town\nA: it has 4 roads.\nThen we count.\nThen we",
        r"\boxed{1}</think>Let me",
        r"<think>\boxed{1}",
    ],
)
def test_an_unmarked_or_unfinished_answer_is_none(text):
    assert final_answer(text) is None


@pytest.mark.parametrize(
    ("text", "marker", "answer"),
    [
        ("RESULT: 4", "RESULT:", "4"),
        ("result: 3\nNo. **Result:** 4.", "RESULT", "4"),
        ("\\boxed{2} is one part.\n=> 4 apples", "=>", "4 apples"),
        ("<out>4</out> Bye", "<out>", "4"),
        ("VERDICT\nnot guilty", "VERDICT", "not guilty"),
        ("OUT: $\\boxed{4}$", "OUT:", "4"),
        ("About 3.\n#### 4", "out", "4"),
        ("(a*) 4<|im_end|>(a*) 5", "(a*)", "4"),
        ("<think>OUT: 3</think>Hm.", "OUT:", None),
    ],
)
def test_a_projects_own_marker_comes_first(text, marker, answer):
    assert final_answer(text, marker) == answer
