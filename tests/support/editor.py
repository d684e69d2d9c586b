"""An editor's side of the Language Server Protocol, sharing no code with the server's."""

import itertools
import json
import subprocess


class Editor:
    def __init__(self, argv, env, folder, capabilities):
        self.diagnostics = {}
        self.received = []
        self._ids = itertools.count(1)
        self.process = subprocess.Popen(
            argv, cwd="/", env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.capabilities = self.request(
            "initialize", processId=None, rootUri=folder.as_uri(), capabilities=capabilities
        )["capabilities"]
        self.send(method="initialized", params={})

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.communicate()

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def request(self, method, **params):
        number = next(self._ids)
        self.send(id=number, method=method, **({"params": params} if params else {}))
        while "method" in (message := self._receive()) or message["id"] != number:
            pass
        return message["result"]

    def open(self, path):
        document = {"uri": path.as_uri(), "languageId": "", "version": 1, "text": path.read_text()}
        self.send(method="textDocument/didOpen", params={"textDocument": document})

    def until(self, condition):
        while not (met := condition()):
            self._receive()
        return met

    def on(self, path):
        return self.diagnostics.get(path.as_uri(), [])

    def params_of(self, method):
        return [each.get("params") for each in self.received if each.get("method") == method]

    def _receive(self):
        headers = {}
        while line := self.process.stdout.readline().strip():
            name, value = line.split(b": ", 1)
            headers[name] = value
        message = json.loads(self.process.stdout.read(int(headers[b"Content-Length"])))
        self.received.append(message)
        if message.get("method") == "textDocument/publishDiagnostics":
            self.diagnostics[message["params"]["uri"]] = message["params"]["diagnostics"]
        elif "method" in message and "id" in message:
            self.send(id=message["id"], result=None)
        return message
