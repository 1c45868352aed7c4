"""A stand-in for a chat-completions server, on loopback, which answers as a test tells it to."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random


def reply(*contents, finish="stop", tokens=10, **more):
    choices = [
        {"index": i, "finish_reason": finish, "message": {"role": "assistant", "content": content, **more}}
        for i, content in enumerate(contents)
    ]
    return 200, {"choices": choices, "usage": {"completion_tokens": tokens * len(choices)}}, {}


def add_up(body):
    """Solves the problems of `tests.world.sums`, and slips in about half of its replies."""
    start = int(re.findall(r"What is (\d+)", json.dumps(body["messages"]))[-1])
    texts = []
    for i in range(body.get("n", 1)):
        random = Random(body["seed"] + i)
        first = start + 2 + random.choice([0, 0, 1, 2])
        opening = f"Try {random.randrange(10**6)}: ${start} + 2 = {first}$"
        texts.append(f"{opening}\n${first} + 3 = {first + 3}$\nSo \\boxed{{{first + 3}}}")
    return reply(*texts)


class ChatServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer = add_up
        self.requests, self.keys = [], []
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, request, address):
        """A client that has given up is no fault."""

    def stop(self):
        self.released.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.keys.append(self.headers["Authorization"])
        status, answer, headers = self.server.answer(body)
        self.send_response(status)
        is_page = isinstance(answer, str)
        for name, value in {
            "Content-Type": "text/html" if is_page else "application/json",
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((answer if is_page else json.dumps(answer)).encode())

    def log_message(self, *arguments):
        pass
