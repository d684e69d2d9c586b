"""The extension modules that count as harmless open no file that the interpreter does not see."""

import re
import shutil
import sys

import pytest

from eb_daemon.execution.guest.native import HARMLESS
from tests.support.scripts import in_project, run_traced
from tests.support.strace import needs_strace

pytestmark = needs_strace

# Each is handed a path, or an open file, wherever it takes one.
WORKLOADS = {
    "aiohttp": "import aiohttp.web; m.FormData({'file': open('a.json', 'rb')})(); m.web.Response()",
    "backports.zstd": "m.open('a.zst', 'wb').write(m.compress(open('a.json', 'rb').read()))",
    "charset_normalizer": "m.from_path('rows.csv').best()",
    "coverage": "c = m.Coverage(data_file=None); c.start(); import json; json.dumps(1); c.stop()",
    "frozenlist": "m.FrozenList(['a.json']).freeze()",
    "jiter": "m.from_json(open('a.json', 'rb').read())",
    "librt": "import librt.internal, librt.base64",
    "markupsafe": "m.escape('<a.json>')",
    "msgspec": "m.json.decode(open('a.json', 'rb').read())",
    "multidict": "m.CIMultiDict(a='a.json')",
    "mypy": "import mypy.api; assert mypy.api.run(['--no-native-parser', 'typed.py'])[2] == 0",
    "numpy": """
        m.loadtxt('rows.csv', delimiter=','); m.genfromtxt('rows2.csv'); m.fromfile('a.json')
        m.arange(3).tofile('raw'); m.save('saved', m.arange(3)); m.load('saved.npy', mmap_mode='r')
        m.memmap('typed.py', mode='r'); m.linalg.inv(m.eye(2)); m.random.default_rng().random()
    """,
    "orjson": "m.loads(open('a.json').read())",
    "ormsgpack": "m.unpackb(m.packb('a.json'))",
    "pandas": """
        m.read_csv('rows.csv').to_csv('copy.csv'); m.read_csv('rows2.csv', memory_map=True)
        m.read_json('a.json'); m.read_fwf('typed.py'); m.Timestamp('2020', tz='Europe/Paris')
    """,
    "propcache": "m.cached_property(lambda self: 'a.json')",
    "pydantic_core": "import pydantic; pydantic.TypeAdapter(pydantic.FilePath).validate_json("
    "'\"a.json\"')",
    "regex": "m.search('a', 'a.json')",
    "rpds": "m.HashTrieMap(a='a.json')",
    "simplejson": "m.load(open('a.json'))",
    "tiktoken": """
        ranks = {bytes([byte]): byte for byte in range(256)}
        m.Encoding('a.json', pat_str='.', mergeable_ranks=ranks, special_tokens={}).encode('a.json')
    """,
    "tomli": "m.load(open('typed.py', 'rb'))",
    "ujson": "m.load(open('a.json'))",
    "uuid_utils": "m.uuid7(); m.uuid5(m.uuid4(), 'a.json')",
    "websockets": "from websockets.speedups import apply_mask; apply_mask(b'a.json', b'1234')",
    "xxhash": "m.xxh3_128(b'a.json').hexdigest()",
    "yaml": "m.load(open('a.json'), m.CSafeLoader)",
    "yarl": "m.URL('file:a.json').with_query(a='a.json').human_repr()",
    "zstandard": "m.open('a.zst', 'wb').write(m.compress(open('a.json', 'rb').read()))",
}


def unseen_by_the_hook(project, package, workload):
    """The files that only strace finds the workload to open, and why the hook calls it inexact."""
    for name in ("rows.csv", "rows2.csv"):
        project.write(name, "1,2\n3,4\n")
    project.write("a.json", "[1, 2]")
    project.write("a.xml", "<a/>")
    project.write("typed.py", "x = 1\n")
    source = "\n".join([f"import {package} as m", *map(str.strip, workload.splitlines())])
    opened = {}
    for tracer in ("strace", "audit"):
        shutil.rmtree(project.root / ".mypy_cache", ignore_errors=True)
        ended, findings = run_traced(project, source, tracer=tracer)
        assert ended.exit_code == 0, ended.stderr
        entries = in_project(project, findings.trace)
        opened[tracer] = {e for e in entries if re.match(r"(content|write) (?!\.mypy_cache)", e)}
    return opened["strace"] - opened["audit"], " ".join(findings.trace.inexact_because)


def test_each_harmless_package_has_a_workload():
    assert set(WORKLOADS) == HARMLESS


@pytest.mark.parametrize("package", WORKLOADS)
def test_a_harmless_package_opens_nothing_itself(project, package):
    if package == "backports.zstd" and sys.version_info >= (3, 14):
        pytest.skip("the standard library has it")
    unseen, because = unseen_by_the_hook(project, package, WORKLOADS[package])
    assert unseen == set()
    # mypy also loads whatever optional helpers are installed, such as psutil.
    assert not because or (package == "mypy" and "mypy" not in because)


def test_a_package_that_opens_files_is_found_out(project):
    unseen, because = unseen_by_the_hook(project, "lxml.etree", "m.parse('a.xml')")
    assert unseen == {"content a.xml"} and "lxml.etree" in because
