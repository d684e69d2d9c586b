"""Globs, listings and modules follow a folder at the cost of what changed in it."""

import os
import random
import shutil
from typing import get_args

import pytest

from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.index import Changes, InputIndex
from eb_daemon.inputs.kinds import KINDS
from eb_daemon.model.record import Input, InputKind

PAGES = Input("glob", "docs/**/*.md")


def tracking(root, inputs):
    index = InputIndex(Ignore(str(root), "/results", ()), {})
    index.track("c", inputs)
    return index


def fill(root, pages):
    (docs := root / "docs").mkdir()
    for number in range(pages):
        (docs / f"page-{number}.md").touch()
    return docs


def test_every_kind_of_input_has_a_class():
    assert set(KINDS) == set(get_args(InputKind))


@pytest.mark.parametrize("pages", [3, 600])
@pytest.mark.parametrize("seed", range(3))
def test_what_is_followed_through_events_is_what_a_new_index_finds(tmp_path, pages, seed):
    rng, docs = random.Random(seed), fill(tmp_path, pages)
    inputs = [Input("glob", each) for each in ("docs/**/*.md", "docs/*/*", "docs/b", "docs/a.*")]
    inputs += Input("listing", str(docs)), Input("module", f"{docs}/b")
    index = tracking(tmp_path, inputs)
    for _ in range(60):
        path = docs / rng.choice(["a.md", "c.md", "a.tmp", "b", "b.py", ".#a.md", "__pycache__"])
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        match rng.choice(["file", "file", "folder", "link", "nothing"]):
            case "file":
                path.touch()
            case "folder":
                path.mkdir()
                (path / "inner.md").touch()
            case "link":
                path.symlink_to(rng.choice(["b", "a.tmp"]))
        index.refresh([str(path)], Changes())
        if any(each.is_symlink() for each in docs.iterdir()):
            index.refresh(None, Changes())  # No event names what is reached through a link.
        fresh = tracking(tmp_path, inputs)
        assert list(map(index.names, inputs)) == list(map(fresh.names, inputs))
        assert list(map(index.fingerprint, inputs)) == list(map(fresh.fingerprint, inputs))


@pytest.mark.parametrize("pages", [3, 600])
def test_a_save_through_a_temporary_file_does_not_match_the_glob_again(tmp_path, pages):
    docs = fill(tmp_path, pages)
    index, changes = tracking(tmp_path, [PAGES]), Changes()
    matches = index.names(PAGES)
    (docs / "new.tmp").touch()
    index.refresh([f"{docs}/new.tmp"], changes)
    os.replace(docs / "new.tmp", docs / "page-1.md")
    index.refresh([f"{docs}/new.tmp", f"{docs}/page-1.md"], changes)
    index.refresh(None, changes)
    assert index.names(PAGES) is matches
    assert not changes.by_owner


def test_a_file_whose_event_was_lost_in_a_large_folder_is_found_by_a_full_refresh(tmp_path):
    docs = fill(tmp_path, 600)
    index, changes = tracking(tmp_path, [PAGES]), Changes()
    (docs / "lost.md").touch()
    (docs / "seen.md").touch()
    index.refresh([f"{docs}/seen.md"], changes)
    index.refresh(None, changes)
    assert changes.by_owner == {"c": {f"{docs}/lost.md", f"{docs}/seen.md"}}


def test_a_rename_to_another_spelling_leaves_one_match(tmp_path):
    docs = fill(tmp_path, 600)
    index = tracking(tmp_path, [PAGES])
    os.rename(docs / "page-1.md", docs / "PAGE-1.md")
    index.refresh([f"{docs}/PAGE-1.md"], changes := Changes())
    assert changes.by_owner == {"c": {f"{docs}/page-1.md", f"{docs}/PAGE-1.md"}}
