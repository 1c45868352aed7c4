import json
import signal
import socket
from pathlib import Path

import pytest

from tests.world import sums, write_rows


@pytest.mark.slow
@pytest.mark.one_stack
def test_the_loop_by_commands_on_an_empty_folder(empty_stack, chat):
    stack = empty_stack
    assert (
        stack.load(sums(3, ratings=[1, -1]) + sums(3, 3, ratings=[1, 1, 1]) + sums(5, 6))["solutions"] == 11
    )
    assert set(stack.json("adduser", "ann", "--role", "labeler")) >= {"token", "password"}
    assert "password" not in stack.json("adduser", "ann", "--role", "admin")
    trained = stack.json("train", "--base-model", "tiny", "--epochs", 1)
    assert (trained["metrics"]["train_labels"], (Path(trained["path"]) / "config.json").is_file()) == (
        15,
        True,
    )
    assert stack.json("score", "--model", trained["path"]) == {"model": trained["model"], "scored": 11}
    assert stack.json("batch", "--size", 4)["selector"] == trained["model"]
    status = stack.json("status")
    assert [status[key] for key in ("problems", "solutions", "annotations", "open_tasks")] == [11, 11, 6, 4]
    records = stack.run("export", "--project", "P", "--format", "prm800k").stdout.splitlines()
    assert [json.loads(record)["label"]["finish_reason"] for record in records] == ["found_error"] * 3 + [
        "solution"
    ] * 3
    assert stack.json("loop", "start", "--size", 3)["policy"]["size"] == 3
    assert stack.json("export", "--source", "model", "-o", "none.jsonl")["records"] == 0
    assert (stack.folder / "none.jsonl").read_bytes() == b""
    generator = ("--generator-model", "m", "--generator-url", chat.url)
    assert stack.json("sample", "--n", 1, *generator)["sampled"] == 11
    assert stack.json("autolabel", "--with", "rollouts", "--limit", 2)["labelled"] == 2


@pytest.mark.slow
@pytest.mark.one_stack
def test_a_mistake_gets_one_plain_message(stack):
    (stack.folder / "bad.jsonl").write_text('{"problem": "a"}\n{"problem": "b}\n')
    stack.load(sums(1))
    with socket.create_server(("127.0.0.1", 0)) as busy:
        for command, message in (
            ("import bad.jsonl --project New --json", "line 2"),
            ("status --project New --json", "no project 'New'. The projects are: p."),
            ("import nowhere.jsonl --project P", "not a file"),
            ("batch --project P --size many", "--size"),
            ("batch --project P --size 1 --model 7", "no model '7'"),
            ("train --project P --base-model tiny", "no usable labels"),
            ("score --project P", "no model yet"),
            ("train --project P --epochs 0", "`epochs` is 0"),
            ("evaluate --project P", "no model yet"),
            ("adduser a/b --project P", "cannot be a user name"),
            ("export --project P -o nowhere/out.jsonl", "Cannot write"),
            (f"serve --port {busy.getsockname()[1]}", "already in use"),
        ):
            done = stack.run(*command.split())
            assert (done.returncode > 0, done.stdout, done.stderr.count("\n")) == (True, "", 1), done.stderr
            assert message in done.stderr


@pytest.mark.slow
@pytest.mark.one_stack
def test_ctrl_c_cancels_a_command_and_stores_nothing(stack):
    stack.load(sums(1))
    path = write_rows(stack.folder / "many.jsonl", sums(60_000, 1))
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.default_int_handler)}
    with stack.start("import", path, "--project", "P", **interruptible) as importing:
        stack.eventually(lambda: int(stack.python("print(Solution.objects.count())")) > 1)
        importing.send_signal(signal.SIGINT)
        assert importing.communicate() == ("", "stepmark: Cancelled.\n")
    assert stack.json("status")["solutions"] == 1
    assert stack.python("print(Job.objects.filter(kind='import').latest('pk').state)") == "cancelled\n"


def test_the_web_process_loads_no_model_library_and_the_migrations_are_complete(stack):
    code = """
import sys
import annotation.management.supervisor, annotation.site.urls, annotation.tasks
import annotation.domain.runtime.demo, annotation.templatetags.display
print(sorted({"torch", "transformers", "sympy", "sklearn", "scipy"} & set(sys.modules)))
"""
    assert stack.python(code) == "[]\n"
    assert stack.run("makemigrations", "--check", "--dry-run").returncode == 0
