"""A scripted OpenAI-compatible server on loopback, which keeps the requests that it gets."""

import json
import socketserver
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple


class Request(NamedTuple):
    headers: dict
    body: dict

    @property
    def text(self):
        return self.body["messages"][-1]["content"]

    @property
    def is_grading(self):
        return "response_format" in self.body


class Reply(NamedTuple):
    body: str
    status: int = 200
    headers: tuple = ()


HANG = Reply("")
TOO_MANY = Reply('{"error": {"message": "Slow down."}}', 429, (("Retry-After-Ms", "1"),))


def completion(content, finish_reason="stop", **message):
    message = {"role": "assistant", "content": content, **message}
    choice = {"index": 0, "finish_reason": finish_reason, "message": message}
    usage = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
    body = {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "usage": usage}
    return Reply(json.dumps(body | {"choices": [choice]}))


def grade(score, reason="It is so."):
    return completion(json.dumps({"reason": reason, "score": score}))


def usual(request):
    """A subject fails if it holds "BAD". Any other question comes back in capitals."""
    if request.is_grading:
        return grade(0, "It is bad.") if "BAD" in request.text else grade(1)
    return completion(request.text.upper())


class ChatServer(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        self.script = usual
        self.lock, self.is_over = threading.Lock(), threading.Event()
        self.requests = []
        self._thread = threading.Thread(target=self.serve_forever, args=(0.01,))
        self._thread.start()

    def __exit__(self, *exception):
        self.is_over.set()
        self.shutdown()
        self._thread.join()
        self.server_close()

    def take(self):
        """The texts of the requests since the last call, sorted."""
        with self.lock:
            taken, self.requests = self.requests, []
        return sorted(request.text for request in taken)

    def answer_only(self, count):
        """Later requests hang."""
        left = iter(range(count))
        self.script = lambda request: HANG if next(left, None) is None else usual(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request({name.lower(): value for name, value in self.headers.items()}, body)
        with self.server.lock:
            self.server.requests.append(request)
            reply = self.server.script(request)
        if reply is HANG:
            self.close_connection = self.server.is_over.wait()
            return
        content = reply.body.encode()
        self.send_response(reply.status)
        standard = ("Content-Type", "application/json"), ("Content-Length", len(content))
        for name, value in (*standard, *reply.headers):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
