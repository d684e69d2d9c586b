"""What it costs to turn a trace into inputs."""

import pytest

from eb_daemon.inputs.baseline import Declared, take_baseline
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.index import Changes, InputIndex
from eb_daemon.inputs.resolve import resolve
from eb_daemon.model.trace import Trace


@pytest.mark.parametrize("inexact_because", [[], ["it started git"]])
def test_the_project_is_walked_only_for_an_inexact_run(project, inexact_because):
    folder = project.write("unread/f", "").parent
    index = InputIndex(Ignore(str(project.root), "/results", ()), {})
    baseline = take_baseline(index, "c", Declared(), None, Changes())
    resolve(index, "c", Trace(inexact_because=inexact_because), baseline, "/scratch", Changes())
    assert (str(folder) in index.folders()) == bool(inexact_because)
