"""A judge's four tools, called in this process as the MCP server calls them."""

from eb_daemon.calls.naming import named_paths
from eb_daemon.calls.session import Session
from eb_daemon.calls.view import View
from eb_daemon.kinds.judge.tools.server import respond


class Tools:
    def __init__(self, project, folder="", text="", inputs=()):
        """`text` and `inputs` are the check's."""
        self.root = project.root / folder
        self.results = str(self.root / ".eval-banana/results")
        self.environment = {"PATH": project.env["PATH"], "HOME": str(project.root.parent)}
        self.log = project.root.parent / "calls.jsonl"
        named = named_paths(str(self.root), text, inputs)
        self.session = Session(View(str(self.root), self.results), self.environment, named)

    def respond(self, tool, arguments):
        return respond(self.session, str(self.log), tool, arguments)

    def answer(self, tool, **arguments):
        text, is_error = self.respond(tool, arguments)
        assert not is_error, text
        return text

    def error(self, tool, **arguments):
        text, is_error = self.respond(tool, arguments)
        assert is_error, text
        return text

    def git(self, *args):
        return self.answer("git", args=args)
