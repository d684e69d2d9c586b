"""A server that counts its requests: on loopback, or on another machine made of namespaces."""

import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.needs import require

_SERVER = """
import http.server, sys, time

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        with open(sys.argv[2], "a") as log:
            print(self.path, file=log)
        time.sleep(1.5 * self.path.startswith("/slow"))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass

http.server.HTTPServer.server_bind = http.server.socketserver.TCPServer.server_bind
server = http.server.ThreadingHTTPServer((sys.argv[1], 0), Handler)
print(server.server_address[1], flush=True)
server.serve_forever()
"""
_ELSEWHERE, _HERE = "10.9.0.1", "10.9.0.2"


@dataclass
class CountingServer:
    url: str
    log: Path
    process: subprocess.Popen

    @property
    def requests(self):
        return self.log.read_text().split()

    def line(self, path="/"):
        """Python that makes one request, past any proxy."""
        host = self.url.removeprefix("http://")
        connection = f"__import__('http.client').client.HTTPConnection({host!r})"
        return f"c = {connection}; c.request('GET', {path!r}); c.getresponse()"


@contextmanager
def _running(command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


@contextmanager
def counting_server(folder, host="127.0.0.1", prefix=()):
    (log := folder / "requests.txt").touch()
    with _running([*prefix, sys.executable, "-c", _SERVER, host, log]) as (process, port):
        yield CountingServer(f"http://{host}:{port}", log, process)


@contextmanager
def server_elsewhere(folder):
    """Yields the server, and what to put before a command for it to run on the near machine."""
    require("network namespaces")
    idle = ["sh", "-c", "echo up; exec sleep 600"]

    def inside(process):
        return ["nsenter", "-t", str(process.pid), "-U", "-n", "--preserve-credentials"]

    with (
        _running(["unshare", "--user", "--map-root-user", "--net", *idle]) as (far, _),
        _running([*inside(far), "unshare", "--net", *idle]) as (near, _),
    ):
        link = f"ip link add eth type veth peer name eth netns {near.pid}"
        for machine, address, first in ((far, _ELSEWHERE, link), (near, _HERE, ":")):
            setup = f"{first}; ip address add {address}/24 dev eth; ip link set eth up"
            subprocess.run([*inside(machine), "sh", "-ec", setup], check=True)
        with counting_server(folder, _ELSEWHERE, inside(far)) as server:
            yield server, inside(near)
