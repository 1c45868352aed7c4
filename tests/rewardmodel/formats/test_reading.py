import json

import pyarrow
import pyarrow.parquet
import pytest

from rewardmodel.core.errors import Refusal
from rewardmodel.formats.keys import parse_mapping
from rewardmodel.formats.reading import Format, Reader

ROWS = [
    {"problem": "Is π ≥ 3?", "answer": "yes", "completion": "π is 3.14\nThe answer is yes"},
    {"problem": 'Say "1, 2; 3"', "answer": "18", "completion": "A: 18"},
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
CSV = 'problem,answer,completion\nIs π ≥ 3?,yes,"π is 3.14\nThe answer is yes"\n"Say ""1, 2; 3""",18,A: 18\n'
SEMICOLONS = (
    CSV.replace("m,a", "m;a").replace("r,c", "r;c").replace("?,yes,", "?;yes;").replace(",18,", ";18;")
)


@pytest.fixture
def read(tmp_path):
    def read(content, name="upload", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(Reader(path, **options))

    return read


def gist(entries):
    return [(e.problem, e.answer, e.metadata, [sample.steps for sample in e.samples]) for e in entries]


EXPECTED = [
    ("Is π ≥ 3?", "yes", {}, [["π is 3.14", "The answer is yes"]]),
    ('Say "1, 2; 3"', "18", {}, [["A: 18"]]),
]


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        "\ufeff" + LINES.replace("\n", "\r\n"),
        "\n\n" + LINES.replace("}\n", "}\n  \n").rstrip(),
        LINES.replace('"problem"', '" Problem "').replace('"answer"', '"ANSWER"'),
        LINES.replace('"18"', "18"),
        json.dumps(ROWS),
        f"```json\n{json.dumps(ROWS)}\n```",
        f"```\n{LINES}```\n",
        json.dumps(ROWS, indent=2) + "\n",
        "\n".join(json.dumps(row, indent=4) for row in ROWS),
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        SEMICOLONS.replace("m;a", "m\ta")
        .replace("r;c", "r\tc")
        .replace(";yes;", "\tyes\t")
        .replace(";18;", "\t18\t"),
        "Problem\n\n" + CSV.replace("problem,answer", "Problem, Answer") + ",,\n\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, content):
    assert gist(read(content)) == EXPECTED


def test_parquet(tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "rows")
    assert gist(Reader(tmp_path / "rows")) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"problem": "a"}\n{"problem": "b}\n{"problem": "c"}', "line 2: not valid JSON"),
        ('[\n{"problem": "a"},\n{"problem": "b}\n]', "line 3: .*closing quote"),
        ('[\n{"problem": "a"},\n{"answer": "b"}\n]', "line 3: `problem` is missing"),
        ('[{"problem": "a"}', "no closing"),
        ('problem,answer\na,1\n"b,2\nc,3\n', "line 3: not valid CSV"),
        ("problem,answer\n1, 2 and 3?,6\n", "line 2: more cells than columns"),
        ("task,answer\na,1\n", "line 1: no column is named `problem`"),
        ("problem,answer,answer\na,1,2\n", "two columns"),
        (LINES.encode("utf-16"), "line 1: .*as UTF-8"),
        (b'{"problem": "a"}\n{"problem": "caf\xe9"}', "line 2: .*as UTF-8"),
        (b"PK\x03\x04", "spreadsheet"),
        (b"PAR1 and nothing else", "damaged"),
        ("\n \n", "no rows"),
        ('{"problem": "a"}\n[1]', "line 2: a row should be an object"),
        ('{"problem": " "}', "`problem` is empty"),
        ('{"problem": "a", "Problem": "b"}', "two keys"),
        ('{"problem": "a", "steps": ["s"], "ratings": [2]}', r"line 1: `ratings\[0\]` is 2"),
        ('{"problem": "a", "steps": ["s"], "ratings": [false]}', "-1, 0 or 1"),
        ('{"problem": "a", "steps": ["s"], "ratings": [1, 1]}', "2 values for 1 steps"),
        ('{"problem": "a", "steps": ["s", "t"], "step_scores": [0.5]}', "1 values for 2 steps"),
        ('{"problem": "a", "steps": ["s"], "score": Infinity}', "finite"),
        ('{"problem": "a", "steps": "one text"}', "use `completion`"),
        ('{"problem": "a", "completions": ["s"], "ratings": [1]}', "needs one solution"),
        ('{"problem": "a", "split": "exam"}', "`split` is 'exam'"),
        (
            json.dumps({"problem": "a", "completion": "".join(f"x = {n}\n" for n in range(2001))}),
            "limit is 2,000",
        ),
        ('{"problem": "a", "deep": ' + "[" * 100_000, "nested too deeply"),
        ('{"question": {"problem": "a"}, "label": {"steps": []}}', "`label.finish_reason` is missing"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(read, content, message):
    with pytest.raises(Refusal, match=message):
        read(content)


def test_lists_and_truth_in_cells(read):
    [entry] = read('problem,steps,ratings,correct,split,score\np,"[""a"", ""b""]",1; -1,FALSE, Test ,-2.5\n')
    [sample] = entry.samples
    assert (sample.steps, sample.ratings, sample.correct) == (["a", "b"], [1, -1], False)
    assert (entry.split, sample.score) == ("test", -2.5)


def test_numbers_as_answers_keep_their_value(read):
    entries = read('{"problem": "a", "answer": 0}\n{"problem": "b", "answer": 1e-7}')
    assert [entry.answer for entry in entries] == ["0", "0.0000001"]


def test_a_mapped_key_replaces_ours_and_other_keys_are_kept(read):
    row = '{"Question": "q", "answer": "theirs", "truth": "ours", "level": 2}'
    [entry] = read(row, mapping=parse_mapping(["question=problem", "truth=answer"]))
    assert (entry.problem, entry.answer, entry.metadata) == ("q", "ours", {"answer": "theirs", "level": 2})


def test_a_mapping_with_a_typo_is_refused(read):
    with pytest.raises(Refusal, match="No row has the mapped key `corect`"):
        read(LINES, mapping=parse_mapping(["corect=correct"]))
    with pytest.raises(Refusal, match="THEIRS=OURS"):
        parse_mapping(["a=nothing"])


def test_a_stated_format_is_not_guessed_again(read):
    with pytest.raises(Refusal, match="`question` is missing"):
        read(LINES, format=Format.PRM800K)


def test_a_decimal_comma_and_a_closing_fence_are_understood(tmp_path):
    (tmp_path / "rows.csv").write_text("```csv\nproblem;completion;score\np;c;0,125\n```\n")
    assert [entry.samples[0].score for entry in Reader(tmp_path / "rows.csv")] == [0.125]
