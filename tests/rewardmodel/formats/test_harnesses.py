"""Rows as harnesses, trainers and servers write them, and paths into any other."""

import json

import pytest

from rewardmodel.core.errors import Refusal
from rewardmodel.formats.reading import Reader
from tests.needs import shared_data
from tests.rewardmodel.formats.files import (
    STEPS,
    WORK,
    assistant,
    batch_request,
    batch_result,
    gist,
    read,
    saved,
    user,
)

ONE, TWO = [("8 + 9?", "17", [STEPS])], [("8 + 9?", "17", [STEPS, ["16"]])]
SYSTEM = {"role": "system", "content": "Be brief."}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "upload"


def test_real_outputs_of_lm_eval_and_tora():
    for name, wanted in {
        "lm_eval_samples": lambda row: (row["doc"]["problem"], row["target"], row["resps"][0]),
        "tora_gsm8k": lambda row: (row["question"], row["gt"], row["code"]),
    }.items():
        file = shared_data(f"harnesses/{name}.jsonl")
        found = [(e.problem, e.answer, [sample.completion for sample in e.samples]) for e in Reader(file)]
        assert found == [wanted(json.loads(line)) for line in file.read_text().splitlines()]


def test_lm_eval_counts_a_sample_once_whatever_its_filters(path):
    row = {"doc_id": 4, "doc": {"Question": "8 + 9?"}, "target": "Add.\n#### 17", "resps": [[WORK, "16"]]}
    entries, notes = read(saved(path, [row | {"filter": "strict"}, row | {"filter": "flexible"}]))
    assert (gist(entries), entries[0].samples[1].external_id, "counts once" in notes) == (TWO, 4, True)
    assert WORK not in str(entries[0].metadata["resps"]).replace("\\n", "\n").replace("\\\\", "\\")


def test_lm_eval_log_likelihoods_are_no_solutions(path):
    doc = {"question": "8 + 9?", "choices": ["16", "17"], "answer": 1}
    rows = [{"doc_id": 0, "doc": doc, "resps": [[["-2.5", "False"]], [["-0.1", "True"]]]}]
    assert gist(read(saved(path, rows))[0]) == [("8 + 9?\n\n(A) 16\n(B) 17", "B", [])]


def test_qwens_parallel_lists_give_each_solution_its_own_values(path):
    row = {"idx": 3, "question": "8 + 9?", "gt": "17", "code": [WORK, "16"], "pred": ["17", "16"]}
    for more in ({}, {"response": [WORK, "16"]}):
        entries, _ = read(saved(path, [row | more | {"score": [True, False]}]))
        assert gist(entries) == TWO
        assert [(s.correct, s.score, s.given_answer) for s in entries[0].samples] == [
            (True, None, "17"),
            (False, None, "16"),
        ]


def test_a_harnesss_keys_can_still_be_mapped_by_hand(path):
    saved(path, [{"question": "8 + 9?", "gt": "17", "code": [WORK, "16"], "pred": ["17", "16"]}])
    assert gist(read(path, "code[0]=completion")[0]) == ONE
    assert gist(read(path, "code=completion", "gt=answer")[0]) == TWO
    saved(path, [{"doc": {"q": "8 + 9?"}, "target": "17", "resps": [[WORK, "16"]]}])
    assert gist(read(path, "doc.q=problem", "resps=completions")[0]) == TWO


def test_lists_under_correct_score_and_id(path):
    row = {
        "problem": "p",
        "completions": ["a", "b"],
        "correct": [1, None],
        "score": [0.9, 0.2],
        "id": ["x", 2],
    }
    in_cells = 'problem,outputs,correct,score,id\np,"[\'a\' \'b\']","[True, nan]",0.9; 0.2,"[""x"", 2]"'
    for content in ([row], in_cells):
        [entry], _ = read(saved(path, content))
        assert [(s.correct, s.score, s.external_id) for s in entry.samples] == [
            (True, 0.9, "x"),
            (None, 0.2, 2),
        ]
    with pytest.raises(Refusal, match="line 1: `score` has 3 values for 2 completions"):
        read(saved(path, [row | {"score": [1, 2, 3]}]))


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": [SYSTEM, user("8 + 9?")], "response": WORK},
        {"prompt": [SYSTEM, user([{"type": "text", "text": "8 + 9?"}])], "completions": [[assistant(WORK)]]},
        {"problem": [SYSTEM, user("8 + 9?")], "outputs": [{"text": WORK, "finish_reason": "stop"}]},
        {"messages": [SYSTEM, user("8 + 9?")], "choices": [{"message": assistant(WORK)}]},
        {"messages": [SYSTEM, user("8 + 9?"), assistant(WORK, reasoning_content="Hm.")]},
        {
            "conversations": [
                {"from": f, "value": v}
                for f, v in [("system", "Be brief."), ("human", "8 + 9?"), ("gpt", WORK)]
            ]
        },
    ],
)
def test_a_chat_with_one_reply_is_a_problem_and_a_completion(path, row):
    entries, _ = read(saved(path, [row | {"answer": {"value": 17}}]))
    assert (gist(entries), entries[0].metadata) == (ONE, {"system": "Be brief."})


def test_verls_rows_as_pandas_saves_them_to_csv(path):
    cells = ["[{'content': 'Be brief.', 'role': 'system'}\n {'content': '8 + 9?', 'role': 'user'}]"]
    cells += ["{'ground_truth': '17', 'style': 'rule'}", str([WORK, "16"])]
    assert gist(read(saved(path, 'prompt,reward_model,responses\n"{}","{}","{}"'.format(*cells)))[0]) == TWO


def test_messages_stay_metadata_beside_a_solution_and_a_longer_chat_is_not_flattened(path):
    chat = [user("other"), assistant("other")]
    [entry], _ = read(saved(path, [{"problem": "8 + 9?", "answer": 17, "response": WORK, "messages": chat}]))
    assert (gist([entry]), entry.metadata) == (ONE, {"messages": chat})
    call = assistant(None, tool_calls=[{"id": "1"}])
    for row in ({"messages": chat * 2}, {"messages": [user("p"), call]}, {"messages": chat, "ratings": [1]}):
        [entry], _ = read(saved(path, [row]))
        assert entry.samples[0].conversation.messages == row["messages"]


@pytest.mark.parametrize("texts", ["Out.Runs[*].text", "out.runs[].text", "out.runs.text"])
def test_a_mapping_takes_paths(path, texts):
    runs = [{"text": WORK, "ok": True}, {"text": "16", "ok": False}]
    row = {"turns": [user("x"), user("8 + 9?")], "gold": [[0, 17]], "out": {"runs": runs}}
    pairs = ["turns[-1].content=problem", "gold.0.1=answer", f"{texts}=completions", "out.runs[*].ok=correct"]
    entries, _ = read(saved(path, [row]), *pairs)
    assert (gist(entries), [sample.correct for sample in entries[0].samples]) == (TWO, [True, False])
    with pytest.raises(Refusal, match=r"No row has the mapped key `out\.nothing`"):
        read(path, *pairs, "out.nothing=id")


def test_a_key_with_a_dot_is_no_path_and_a_mapped_path_overrides_a_usual_one(path):
    assert gist(read(saved(path, "doc.problem\np"), "doc.problem=problem")[0]) == [("p", None, [])]
    saved(path, [{"doc": {"problem": "a", "first": "b", "answer": 1}, "resps": [["c"]]}])
    assert gist(read(path, "doc.first=problem", "doc.answer=metadata")[0]) == [("b", None, [["c"]])]


def test_a_doubtful_reference_is_not_taken(path):
    rows = [{"problem": "a", "final_answer": "3"}, {"problem": "b", "ground_truth": ["1", "2"]}]
    entries, notes = read(saved(path, rows))
    assert ([entry.answer for entry in entries], "several reference answers" in notes) == ([None, None], True)
    with pytest.raises(Refusal, match="`answer` lists 2 answers"):
        read(saved(path, [{"problem": "b", "answer": ["1", "2"]}]))


def test_unused_long_text_is_named_when_there_are_no_solutions(path):
    row = {"problem": "8 + 9?", "source": "a book", "solution": WORK}
    assert read(saved(path, [row]))[1] == ""
    saved(path, [row | {"run": {"trace": f"{WORK}!"}}])
    assert "long text in `run.trace` went unused" in read(path)[1]
    assert read(path, "run.trace=completion")[1] == read(path, "run.trace=metadata")[1] == ""


def test_batch_results_find_their_requests_in_any_order(tmp_path):
    failed = {"custom_id": "c", "response": None, "error": {"message": "Too many tokens"}}
    results = saved(tmp_path / "a.jsonl", [batch_result("b", WORK, None), failed, batch_result("a", "4")])
    requests = saved(tmp_path / "b.jsonl", [batch_request("a", "2 + 2?"), batch_request("b", "8 + 9?")])
    entries, notes = read([results, requests])
    solved = [(e.problem, s.steps, s.truncated, s.generator) for e in entries for s in e.samples]
    assert solved == [
        ("8 + 9?", STEPS, False, "m-1"),
        ("8 + 9?", [], True, "m-1"),
        ("2 + 2?", ["4"], False, "m-1"),
    ]
    assert "failed, and so gave no solution: 1, on a.jsonl, line 2 (`Too many tokens`)" in notes
    with pytest.raises(Refusal, match=r"line 1: .*file of requests together"):
        read(results)
    by_hand = read(results, "custom_id=problem", "response.body.choices[0].message.content=completion")
    assert gist(by_hand[0]) == [("b", None, [STEPS]), ("a", None, [["4"]])]
