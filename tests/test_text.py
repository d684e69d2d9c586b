import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eb_daemon.text import did_you_mean, printable, printable_lines


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("naïve 😀 [b]", "naïve 😀 [b]"),
        ("\x1b[2Jgone", "\\x1b[2Jgone"),
        ("\x9b2J", "\\x9b2J"),
        ("a\r\nb\tc", "a\\r\\nb c"),
        ("\u202etxt.exe", "\\u202etxt.exe"),
        ("caf\udce9", "caf\\udce9"),
    ],
)
def test_controls_are_spelled_out(text, shown):
    assert printable(text) == shown


def test_output_keeps_its_lines_but_cannot_overwrite_them():
    assert printable_lines("a\r\n\tb\rc\n") == "a\n\tb\\rc\n"


@given(st.text(st.characters(max_codepoint=0xFFFF, exclude_categories=())))
def test_any_text_becomes_one_line_that_encodes(text):
    shown = printable(text)
    assert len(shown.splitlines()) <= 1
    assert not {unicodedata.category(each) for each in shown} & {"Cc", "Cs"}


def test_a_near_name_is_suggested_as_it_is_spelled_whatever_the_case():
    assert did_you_mean("MAXLENGHT", ["maxLength", "type"], "`") == "Did you mean `maxLength`?"
    assert (
        did_you_mean("rum", ["run", "runs", "x"], most=2, cutoff=0.5)
        == "Did you mean 'run' or 'runs'?"
    )
    assert did_you_mean("other", ["maxLength"]) == ""
