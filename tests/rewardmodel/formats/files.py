"""Writing a small file, and reading it back."""

import json

import openpyxl

from rewardmodel.formats.keys import parse_mapping
from rewardmodel.formats.reading import Reader

WORK = "First add the two numbers.\n\nSo we get $\\boxed{17}$."
STEPS = WORK.split("\n\n")


def saved(path, content):
    """`content` is text, or rows for JSON Lines."""
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str) else "".join(json.dumps(row) + "\n" for row in content)
    path.write_text(text, encoding="utf-8")
    return path


def saved_sheet(path, *rows):
    """A cell that is a tuple is a value with its number format."""
    book = openpyxl.Workbook()
    for line, row in enumerate(rows, start=1):
        for column, given in enumerate(row, start=1):
            value, number_format = given if type(given) is tuple else (given, None)
            cell = book.active.cell(line, column, value)
            cell.number_format = number_format or cell.number_format
    book.save(path)
    return path


def read(path, *pairs, **options):
    """The entries, and the notes as one text."""
    reader = Reader(path, mapping=parse_mapping(pairs), **options)
    return list(reader), " ".join(reader.notes.sentences())


def gist(entries):
    return [(entry.problem, entry.answer, [sample.steps for sample in entry.samples]) for entry in entries]


def user(text):
    return {"role": "user", "content": text}


def assistant(text, **more):
    return {"role": "assistant", "content": text, **more}


def batch_request(custom_id, problem):
    body = {"model": "m", "messages": [{"role": "system", "content": "Be brief."}, user(problem)]}
    return {"custom_id": custom_id, "method": "POST", "url": "/v1/chat/completions", "body": body}


def batch_result(custom_id, *replies):
    choices = [
        {"message": assistant(text), "finish_reason": "stop" if text else "length"} for text in replies
    ]
    response = {"status_code": 200, "body": {"model": "m-1", "choices": choices}}
    return {"id": f"batch_req_{custom_id}", "custom_id": custom_id, "response": response, "error": None}
