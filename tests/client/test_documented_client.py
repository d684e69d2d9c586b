import re
import subprocess
import sys

from tests.support.shown import REPOSITORY, read_until, todo_check


def test_the_raw_client_in_the_protocol_page_works(project):
    [source] = re.findall(
        r"```python\n(.*?)```", (REPOSITORY / "docs/protocol.md").read_text(), re.S
    )
    assert len(source.splitlines()) <= 20
    project.write("notes.txt", "done")
    todo_check(project)
    daemon = project.start()
    daemon.status()
    argv = [sys.executable, "-u", "-c", source]
    with subprocess.Popen(argv, cwd=project.root, stdout=subprocess.PIPE, text=True) as client:
        read_until(client.stdout, "no_todo passed")
        project.write("notes.txt", "TODO")
        read_until(client.stdout, "no_todo failed notes.txt:1:1: unfinished")
        daemon.stop()
    assert client.returncode == 0
