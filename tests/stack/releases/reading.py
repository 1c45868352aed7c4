"""Prints all that an admin can read of a project, by its pages and its API alone.

It runs in the `stepmark shell` of a release and of today's code, where no worker changes anything meanwhile.
"""

import hashlib
import json
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

from django.test import Client

stored = json.loads(Path("stored.json").read_text())
client = Client(headers={"Host": "localhost", "Authorization": f"Token {stored['tokens']['admin']}"})
assert client.post("/sign-in/", stored["sign_in"]).status_code == 302


def get(path, **query):
    response = client.get(path, query)
    assert response.status_code == 200, (path, response.status_code)
    return response.getvalue()


def api(route, **query):
    return get(f"/api/v1/projects/p/{route}/", **query)


def checksums(route):
    with ZipFile(BytesIO(api(route))) as archive:
        return {name: hashlib.sha256(archive.read(name)).hexdigest() for name in archive.namelist()}


for page in stored["pages"]:
    get(f"/projects/p/{page}/")
found = {route: json.loads(api(route)) for route in stored["routes"]}
found |= {route: checksums(route) for route in stored["archives"]}
found |= {f"export {name}": api("export", format=name).decode() for name in stored["exports"]}
print(json.dumps(found))
