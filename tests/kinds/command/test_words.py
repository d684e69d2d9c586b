"""When a command needs a shell, and that a file's name stays a name either way."""

import subprocess

import pytest

from eb_daemon.kinds.command import CommandCheck
from eb_daemon.kinds.command.words import arguments

NAMES = ["a b", "it's", 'say "x"', "$(touch run)", "`touch run`", "-rf", "*", "a\nb", "a\\1", "@x"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ruff check .", ("ruff", "check", ".")),
        ("  prettier '!a b' --x=\"c d\"\n", ("prettier", "!a b", "--x=c d")),
        *((text, None) for text in ("a && b", "ls *.py", "A=1 a", "exit 3", "a $B", "a\nb", "a ~")),
        *((text, None) for text in ("a # b", 'a "$B"', "time a", "a 'b", "a > b", "a\\ b")),
    ],
)
def test_only_plain_words_go_without_a_shell(text, words):
    assert arguments(text) == (words or ("/bin/sh", "-c", text))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("printf %s {file}", "{}"),
        ("true && printf '%s|' \"{file}\" '{file}' --in={file}", "{0}|{0}|--in={0}|"),
        ('printf %s "$(printf %s {file})"', "{}"),
        ('printf %s "old/{file}.txt"', "old/{}.txt"),
        ("f() { printf %s {file}; }; file=1; f ${file}", "{}"),
        ("printf %s '\\'{file}", "\\{}"),
        (("/usr/bin/printf", "%s", "{file}"), "{}"),
    ],
)
def test_a_files_name_reaches_the_program_as_one_argument(tmp_path, command, expected):
    for name in NAMES:
        done = subprocess.run(
            arguments(command, name), cwd=tmp_path, capture_output=True, text=True
        )
        assert done.stdout == expected.format(f"./{name}"), done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"command": ""}, "names no program"),
        ({"command": "# ruff check\n"}, "names no program"),
        ({"command": ()}, "names no program"),
        ({"command": "a\0"}, "zero byte"),
        ({"command": "cat {file}"}, "has `for_each`"),
        ({"command": "ls", "cwd": "/etc"}, "from the root"),
        ({"command": "cat ${file}", "for_each": ("*",)}, "needs `{file}`"),
        *(
            ({"command": command, "for_each": ("*",)}, "run as code")
            for command in (
                "sh -c 'cat {file}'",
                "bash -c {file}",
                'true && bash -c "cat {file}"',
                "true; eval cat {file}",
                ("python", "-c", "open('{file}')"),
            )
        ),
    ],
)
def test_a_command_that_cannot_be_meant_is_refused(tmp_path, fields, message):
    check = CommandCheck(schema_version=1, id="c", description="A check.", **fields)
    (fault,) = check.review(tmp_path / "c.yaml")
    assert message in fault.message
