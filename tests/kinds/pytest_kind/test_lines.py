"""The lines at which editors show tests."""

from eb_daemon.kinds.pytest.lines import lines_of

SOURCE = """\
import pytest

@pytest.mark.parametrize("text", ["a::b[c]"])
def test_each(text):
    def test_inner(): ...

class Base:
    async def test_shared(self): ...

class TestChild(Base):
    class TestNested:
        def test_each(self): ...

if True:
    def test_twice(): ...
def test_twice(): ...
"""


def test_each_node_id_leads_to_its_definition_or_else_its_class(tmp_path):
    (file := tmp_path / "t.py").write_bytes(SOURCE.replace("\n", "\r\n").encode("utf-8-sig"))
    lines = {
        "t.py::test_each[a::b[c]]": 4,
        "t.py::TestChild::test_shared": 10,
        "t.py::TestChild::TestNested::test_each": 12,
        "t.py::test_twice": 16,
    }
    assert lines_of(str(file), [*lines, "t.py", "t.py::test_inner"]) == lines
    file.write_text("def test_twice(:")
    assert lines_of(str(file), lines) == lines_of(str(tmp_path / "gone.py"), lines) == {}


def test_a_tests_line_follows_an_edit_that_runs_nothing(suite):
    suite.write({f"tests/test_{name}.py": f"def test_{name}(): ...\n" for name in "ab"})
    suite.start()
    suite.verdict()
    suite.write({"tests/test_b.py": "# One.\n# Two.\ndef test_b(): ...\n"})
    found = suite.daemon.cases(suite.verdict()["check_id"], details=True, file="tests/test_b.py")
    assert [case["source"] for case in found.values()] == [{"path": "tests/test_b.py", "line": 3}]
