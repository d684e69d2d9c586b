"""Which edits to a Python file change which of its pieces."""

import sys

import pytest

from eb_daemon.inputs.source import ALL, TOP, Source

TEXT = '''\
"""Prices."""
import time as t
RATE = 2

def total(price, tax=1):
    """With tax."""
    def rounded(value):
        return round(value)
    return rounded(price * RATE + tax)

class Cart:
    limit = 3

    @property
    def size(self):
        return sum(n for n in self.items)

    @size.setter
    def size(self, value, key=lambda n: n):
        self.changed = t.time()

def rows():
    yield 1
'''
PIECES = (TOP, "total", "total.rounded", "Cart.size", "Cart.size'", "rows")


def differing(old, new, pieces=PIECES):
    before, after = Source(old.encode()), Source(new.encode())
    return {name for name in pieces if before.fingerprint([name]) != after.fingerprint([name])}


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("RATE = 2", "# Why.\n\nRATE = (\n  2)", set()),
        ("round(value)", "round( value, )  # Why.", set()),
        ('"""With tax."""', "'With tax.'", set()),
        ("\n", "\r\n", set()),
        ('"""Prices', '\ufeff"""Prices', set()),
        ("price * RATE", "price / RATE", {"total"}),
        ("round(value)", "int(value)", {"total.rounded"}),
        ("rounded(value):", "rounded(value=0):", {"total"}),
        ("sum(n for", "sum(-n for", {"Cart.size"}),
        ("self.changed", "self.moved", {"Cart.size'"}),
        ("yield 1", "yield 1.0", {"rows"}),
        ("yield 1", "yield True", {"rows"}),
        ("RATE = 2", "RATE = 3", {TOP}),
        ("tax=1", "tax=2", {TOP}),
        ("With tax.", "Without.", {TOP}),
        ("limit = 3", "limit = 4", {TOP}),
        ("@property", "@staticmethod", {TOP}),
        ("lambda n: n", "lambda n: -n", {TOP}),
        # Nothing of a generator runs until it is asked for an item.
        ("yield 1", "return 1", {TOP, "rows"}),
        # With `-W error` it no longer imports.
        ("yield 1", "yield RATE is 1", {TOP, "rows"}),
        ("yield 1", "yield 1\n    break", set(PIECES)),
        ("yield 1", "yield (", set(PIECES)),
    ],
)
def test_an_edit_changes_only_the_pieces_that_hold_it(old, new, changed):
    assert old in TEXT
    assert differing(TEXT, TEXT.replace(old, new)) == changed
    assert differing(TEXT, TEXT.replace(old, new), [ALL]) == ({ALL} if changed else set())


@pytest.mark.parametrize(
    ("words", "pieces"),
    [
        ("5", {"total"}),
        ("7", {"total.rounded"}),
        ("14 18", {"Cart.size", "Cart.size'"}),
        ("~16", {"Cart.size"}),
        ("~19", set()),
        ("@8", {"@total.rounded"}),
        ("@3", {f"@{TOP}"}),
        (f"v{sys.version_info.minor}", set()),
        ("v9", {"<3.9>"}),
    ],
)
def test_what_a_process_reports_is_found_by_its_line(words, pieces):
    assert Source(TEXT.encode()).pieces(words.split()) == {TOP, *pieces}


def test_where_a_line_matters_a_comment_counts_only_in_or_above_its_function():
    def moved_by_a_comment_before(text):
        return differing(TEXT, TEXT.replace(text, f"# Why.\n{text}"), ["@total"])

    assert moved_by_a_comment_before("RATE = 2")
    assert moved_by_a_comment_before("    return rounded")
    assert not moved_by_a_comment_before("class Cart")


def test_syntax_that_the_projects_python_lacks_counts_wherever_it_is():
    newer = TEXT.replace("yield 1", "match RATE:\n        case 1: yield 1")
    assert differing(TEXT, newer, [TOP, "<3.9>", "<3.10>"]) == {"<3.9>"}


def test_any_edit_counts_in_a_file_that_we_cannot_read():
    unreadable = TEXT + "def from the future\n"
    assert differing(unreadable, unreadable + "# Why.\n", [TOP]) == {TOP}


def test_the_clock_counts_for_the_function_that_reads_it():
    assert Source(TEXT.encode()).clocks == {"Cart.size'": "time.time"}
