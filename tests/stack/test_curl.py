import json
import re
import shutil
import subprocess
import zipfile

import pytest

from tests.needs import ROOT, missing


@pytest.mark.slow
@pytest.mark.one_stack
def test_the_manuals_example_goes_from_an_upload_to_a_retrained_model(stack):
    if not all(map(shutil.which, ("curl", "jq"))):
        missing("needs curl and jq on the PATH")
    [script] = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.S)
    token = stack.json("adduser", "ada", "--role", "admin")["token"]
    stack.serve()
    given = {"SITE": stack.url, "PROJECT": "P", "TOKEN": token, "no_proxy": "127.0.0.1"}
    command = ["bash", "-eo", "pipefail", "-c", script]
    subprocess.run(command, cwd=stack.folder, env=stack.environment | given, check=True, timeout=300)
    with zipfile.ZipFile(stack.folder / "model.zip") as model:
        assert "p-model-1/model.safetensors" in model.namelist()
    assert json.loads((stack.folder / "labels.jsonl").read_text())["labels"] == [False]
    batches = stack.request("GET", "/api/v1/projects/P/batches/", token)[1]["results"]
    assert [(batch["selector"], batch["wanted"]) for batch in batches] == [(None, 1), (1, 2)]
