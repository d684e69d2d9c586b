"""Asks the OpenAI-compatible server in model.json to answer a ticket."""

import json
import os
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

ROOT = Path(__file__).parent.parent
SCHEMA = {
    "type": "object",
    "properties": {"department": {"type": "string"}, "reply": {"type": "string"}},
    "required": ["department", "reply"],
    "additionalProperties": False,
}


def reply(ticket: str) -> dict:
    """Returns the whole response, in which eb finds the output and the tokens."""
    server = json.loads((ROOT / "model.json").read_text("utf-8"))
    body = {
        "model": server["model"],
        "messages": [
            {"role": "system", "content": (ROOT / "prompts/reply.md").read_text("utf-8")},
            {"role": "user", "content": ticket},
        ],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "reply", "strict": True, "schema": SCHEMA},
        },
    }
    headers = {"Content-Type": "application/json"}
    if server["api_key_env"]:
        headers["Authorization"] = f"Bearer {os.environ[server['api_key_env']]}"
    return post(f"{server['base_url']}/chat/completions", body, headers)


def post(url: str, body: dict, headers: dict) -> dict:
    parts = urlsplit(url)
    connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    with closing(connect(parts.netloc, timeout=300)) as connection:
        try:
            connection.request("POST", parts.path, json.dumps(body), headers)
        except OSError as error:
            advice = "To start the stand-in: python3 servers/stand_in.py"
            raise ConnectionError(f"Nothing answers at {parts.netloc}. {advice}") from error
        response = connection.getresponse()
        if response.status != 200:
            raise RuntimeError(f"Status {response.status}: {response.read(300)!r}")
        return json.load(response)
