"""Reward servers for tests: `serve-model`'s own routes, and a stand-in for vLLM."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rewardmodel.serving import app, command
from rewardmodel.serving.batching import Batcher


@contextmanager
def served(scorer, capacity=4096, port=0, **options):
    routes = app.application(Batcher(scorer, capacity), **{"fingerprint": "one", "device": "CPU."} | options)
    server = command.http_server(routes)
    with command.bound("127.0.0.1", port, has_token=False) as listener:
        listener.listen()
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


class Vllm(ThreadingHTTPServer):
    """Answers `/pooling` in vLLM's shape. A step with the word in `wrong` scores 0.1, and any other 0.9.

    `faults` are statuses to answer with first, and `rows` may change the rows of each input.
    """

    MODEL = "Qwen/Qwen2.5-Math-PRM-7B"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Pooling)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.inputs, self.faults, self.keys, self.wrong, self.rows = [], [], set(), "wrong", lambda rows: rows
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Pooling(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(404, {"detail": "Not Found"})

    def do_POST(self):
        body, server = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        server.keys.add(self.headers["Authorization"])
        if server.faults and (status := server.faults.pop(0)) != 200:
            return self.answer(status, {"error": {"message": "Not now."}})
        if (self.path, body.get("model", Vllm.MODEL), body["task"]) != (
            "/pooling",
            Vllm.MODEL,
            "token_classify",
        ):
            return self.answer(404, {"error": {"message": "The model does not exist."}})
        if max(map(len, body["input"])) > 4096:
            return self.answer(
                400, {"error": {"message": "This model's maximum context length is 4096 tokens."}}
            )
        server.inputs += body["input"]
        data = []
        for index, text in enumerate(body["input"]):
            steps = text.partition("<|im_start|>assistant\n")[2].split("<extra_0>")[:-1]
            rows = [[0.9, 0.1] if server.wrong in step else [0.1, 0.9] for step in steps]
            data.append({"index": index, "object": "pooling", "data": server.rows(rows)})
        return self.answer(200, {"object": "list", "data": data[::-1]})

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
