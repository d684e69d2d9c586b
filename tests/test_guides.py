"""The guides' own commands work, and print what the guides show."""

import pytest

from tests.support.guides import Command, Reader, steps_of
from tests.support.shown import REPOSITORY

GUIDES = sorted((REPOSITORY / "docs/guides").glob("*.md"))


@pytest.fixture
def reader(project, tmp_path):
    with Reader(project, tmp_path / "home") as reader:
        yield reader


@pytest.mark.slow
@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
def test_a_reader_can_follow_the_guide(guide, project, reader):
    reader.follow(guide.read_text())
    assert not list(project.socket_folder.glob("*.sock")), "It leaves a daemon running."


def test_the_index_lists_every_guide_and_each_shows_output():
    index = (REPOSITORY / "docs/README.md").read_text()
    assert len(GUIDES) == index.count("](guides/") > 0
    for guide in GUIDES:
        assert any(isinstance(step, Command) and step.shown for step in steps_of(guide.read_text()))


def test_files_folders_and_variables_carry_over_between_blocks(reader, tmp_path):
    reader.follow(
        "```console\n$ mkdir a && cd a && export WORD=two\n```\n\n"
        "Unlike `c.txt`, save `b.txt`:\n\n```text\none\n```\n\n"
        '```console\n$ echo "$WORD" >> b.txt; cat b.txt; false    # exits with 1\no… two\n```\n'
    )
    assert (tmp_path / "home/eb-daemon/a/b.txt").read_text() == "one\ntwo\n"


@pytest.mark.parametrize(
    ("language", "block", "complaint"),
    [
        ("console", "$ false", "exited with 1"),
        ("console", "$ true    # exits with 1", "exited with 0"),
        ("console", "$ echo one\ntwo", "The guide shows"),
        ("console", "$ echo one two\ntwo\none", "The guide shows"),
        ("console", "$ exit", "The shell ended"),
        ("console", "one", "has no command"),
        ("sh", "true", "No file is named"),
    ],
)
def test_a_guide_that_goes_wrong_fails(reader, language, block, complaint):
    with pytest.raises(AssertionError, match=complaint):
        reader.follow(f"```{language}\n{block}\n```\n")
