"""The command that installs a missing extra."""

import json
import os
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from eb_daemon import extras
from tests.support.project import BIN

ASK = "from eb_daemon.extras import how_to_get; print(how_to_get('web'))"


def command_in(message):
    return re.search("`(.*)`", message)[1]


def write_wheel(folder, name, metadata, files):
    path, info = folder / f"{name}-1-py3-none-any.whl", f"{name}-1.dist-info"
    files = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n{metadata}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(path, "w") as wheel:
        for member, text in files.items():
            wheel.writestr(member, text)
    return path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("venv_options", "installer"),
    [
        ([], "{python} -m pip install"),
        (["--without-pip"], "uv pip install --python {python}"),
        (["--without-pip"], "pip --python {python} install"),
    ],
)
def test_the_command_installs_into_the_running_environment(tmp_path, venv_options, installer):
    folder = tmp_path / "it's $HOME [1]"
    python = folder / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", *venv_options, folder / "venv"], check=True)
    write_wheel(tmp_path, "optional", "", {"optional.py": ""})
    needs = "Provides-Extra: web\nRequires-Dist: optional; extra == 'web'\n"
    source = {"eb_daemon/extras.py": Path(extras.__file__).read_text()}
    wheel = write_wheel(folder, "eb_daemon", needs, source)
    env = {"PATH": f"{BIN}:{os.defpath}", "PIP_NO_INDEX": "1", "UV_OFFLINE": "1"}
    env |= dict.fromkeys(("PIP_FIND_LINKS", "UV_FIND_LINKS", "XDG_CACHE_HOME"), str(tmp_path))
    options = {"cwd": tmp_path, "env": env, "text": True}
    install = installer.format(python=shlex.quote(str(python)))
    subprocess.check_output([*shlex.split(install), f"eb-daemon @ {wheel.as_uri()}"], **options)
    assert subprocess.run([python, "-c", "import optional"], **options).returncode

    command = command_in(subprocess.check_output([python, "-c", ASK], **options))
    assert command.startswith(install)
    subprocess.check_output(command, shell=True, **options)
    subprocess.check_output([python, "-c", "import optional"], **options)


GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc123", "requested_revision": "main"}}


@pytest.mark.parametrize(
    ("origin", "arguments"),
    [
        ({"url": "FOLDER", "dir_info": {}}, ["FOLDER[web]"]),
        ({"url": "FOLDER", "dir_info": {"editable": True}}, ["--editable", "FOLDER[web]"]),
        (
            {"url": "https://token@git.invalid/eb.git", "subdirectory": "py", **GIT},
            ["eb-daemon[web] @ git+https://git.invalid/eb.git@abc123#subdirectory=py"],
        ),
        (
            {"url": "ssh://git:secret@git.invalid:22/my eb.git", **GIT},
            ["eb-daemon[web] @ git+ssh://git@git.invalid:22/my%20eb.git@abc123"],
        ),
        (
            {"url": "https://me:secret@files.invalid/eb.whl?key=secret", "archive_info": {}},
            ["eb-daemon[web] @ https://files.invalid/eb.whl"],
        ),
        ({"url": "FOLDER/deleted.whl", "archive_info": {}}, [".[web]"]),
        (None, [".[web]"]),
    ],
)
def test_the_command_names_where_this_copy_came_from(tmp_path, monkeypatch, origin, arguments):
    folder = tmp_path / "my clone"
    info = folder / "eb_daemon-1.dist-info"
    info.mkdir(parents=True)
    if origin:
        (info / "direct_url.json").write_text(json.dumps(origin).replace("FOLDER", folder.as_uri()))
    monkeypatch.syspath_prepend(folder)
    message = extras.how_to_get("web")
    words = shlex.split(command_in(message))
    expected = [argument.replace("FOLDER", str(folder)) for argument in arguments]
    assert words[words.index("install") + 1 :][-len(expected) :] == expected
    assert ("--editable" in words) == ("--editable" in arguments)
    assert ("in a checkout" in message) == (arguments == [".[web]"])
