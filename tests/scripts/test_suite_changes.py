"""The seeded edits, comments and mutants that real projects' suites are measured with."""

import ast
import random

import pytest

from scripts.suites import changes

SOURCE = '''\
"""A module."""
import functools

LIMIT = ("é", 3)

class Box:
    size: int = 2

    @property
    def double(self):
        """Twice the size."""
        return self.size + self.size

def outer(flag=True, *, name=None):
    @functools.cache
    def inner(): return f"{name!r:>{LIMIT[1]}}"
    if flag and name is None:
        return inner()
    raise ValueError("é")

def only_documented():
    """Nothing more."""

async def brief(): "On one line."
'''.encode()
FILES = {"src/box.py": SOURCE, "tests/test_box.py": b"def test(): 1", "tests/page.html": b"<p>"}
SEEDS = range(200)


def tree(source):
    return ast.dump(ast.parse(source))


def behaviour(source):
    module = {}
    exec(source, module)
    documented = (module["Box"].double, module["only_documented"], module["brief"])
    return module["Box"]().double, module["outer"](), [item.__doc__ for item in documented]


@pytest.mark.parametrize(
    "change",
    [
        lambda chance: changes.edit(FILES, "src", 0, chance),
        lambda chance: changes.comment(FILES, "src", 0, chance),
        lambda chance: changes.mutant(FILES, "src", chance),
    ],
)
def test_the_seed_decides_the_change(change):
    first, again = ([change(random.Random(seed)) for seed in SEEDS] for _ in range(2))
    assert first == again
    assert len(set(first)) > 1


def test_edits_reach_every_function_and_each_gives_a_new_tree_that_behaves_the_same():
    files, trees, edited, chance = dict(FILES), {tree(SOURCE)}, set(), random.Random(0)
    for number in range(40):
        change = changes.edit(files, "src", number, chance)
        files[change.path] = change.content
        trees.add(tree(change.content))
        edited.add(change.description.split()[-1])
        assert behaviour(change.content) == behaviour(SOURCE)
    assert len(trees) == 41
    assert edited == {"double", "outer", "inner", "only_documented", "brief"}


def test_a_comment_moves_lines_and_keeps_the_tree():
    for seed in SEEDS:
        content = changes.comment(FILES, "src", 0, random.Random(seed)).content
        assert tree(content) == tree(SOURCE)
        assert ast.parse(content).body[-1].lineno == ast.parse(SOURCE).body[-1].lineno + 1


def test_mutants_are_of_every_kind_and_each_compiles_and_differs():
    mutants = [changes.mutant(FILES, "src", random.Random(seed)) for seed in SEEDS]
    for mutant in mutants:
        if mutant.path == "src/box.py":
            compile(mutant.content, mutant.path, "exec")
            assert tree(mutant.content) != tree(SOURCE)
        else:
            assert mutant.path == "tests/page.html" and mutant.content != FILES[mutant.path]
    top_levels = {"constant", "default", "class attribute", "decorator", "docstring"}
    kinds = {mutant.description.partition(",")[0] for mutant in mutants}
    assert kinds == {"function", "data", *top_levels}


def test_a_project_without_data_gets_mutants_of_its_code():
    files = {"src/box.py": SOURCE, "tests/pytest.ini": b"[pytest]"}
    paths = {changes.mutant(files, "src", random.Random(seed)).path for seed in SEEDS}
    assert paths == {"src/box.py"}
