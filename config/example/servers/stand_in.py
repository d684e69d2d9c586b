"""A STAND-IN for an OpenAI-compatible server, so that the example needs no account. It is no model.

It answers a ticket by matching words, and grades a reply by one phrase, whatever the rubric says.
`make run` starts it. To do that yourself, in the project's folder: python3 servers/stand_in.py
"""

import json
import re
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SETTINGS = ("model.json", ".eval-banana/config.toml")
ADDRESS = re.compile(r"http://127\.0\.0\.1:(\d+)/stand-in/v1")


def answer(prompt: str, ticket: str) -> dict[str, object]:
    """The first department whose line shares a word with the ticket, or else the last."""
    words, department = set(re.findall(r"\w+", ticket.lower())), "nobody"
    for line in re.finditer(r"(?m)^- (\w+):(.*)", prompt):
        department = line[1]
        if words & set(re.findall(r"\w+", line[2].lower())):
            break
    reply = f"Thank you. Our {department} team will look into it."
    if "refund" in words and "never promise" not in prompt.lower():
        reply = f"Sorry. Our {department} team will refund you today."
    return {"department": department, "reply": reply}


def grade(subject: str) -> dict[str, object]:
    output = json.loads(subject.removeprefix("<subject>").removesuffix("</subject>"))["output"]
    if "will refund" in str(output):
        return {"reason": "It promises a refund (stand-in, no model)", "score": 0}
    return {"reason": "It promises no refund (stand-in, no model)", "score": 1}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt, text = (request["messages"][index]["content"] for index in (0, -1))
        said = grade(text) if text.startswith("<subject>") else answer(prompt, text)
        message = {"role": "assistant", "content": json.dumps(said)}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        body = json.dumps({"object": "chat.completion", "model": "stand-in", "choices": [choice]})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body.encode())


def files_that_name_it(root: Path) -> list[Path]:
    paths = (root / name for name in SETTINGS)
    return [path for path in paths if path.is_file() and ADDRESS.search(path.read_text("utf-8"))]


def listen(files: list[Path]) -> ThreadingHTTPServer:
    """On its last port if that is free, because a new address outdates the stored answers."""
    last = int(ADDRESS.findall(files[0].read_text("utf-8"))[0])
    try:
        server = ThreadingHTTPServer(("127.0.0.1", last), Handler)
    except OSError:
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    address = f"http://127.0.0.1:{server.server_port}/stand-in/v1"
    for path in files:
        if (text := ADDRESS.sub(address, path.read_text("utf-8"))) != path.read_text("utf-8"):
            path.write_text(text, "utf-8")
    print(f"A stand-in, which is no model, answers at {address}", flush=True)
    return server


if __name__ == "__main__":
    if not (files := files_that_name_it(Path())):
        sys.exit(f"Neither {' nor '.join(SETTINGS)} in this folder has the stand-in's address.")
    threading.Thread(target=listen(files).serve_forever, daemon=True).start()
    with suppress(KeyboardInterrupt, ConnectionError):
        if "--until-input-ends" in sys.argv:
            sys.stdin.buffer.read()
        else:
            threading.Event().wait()
