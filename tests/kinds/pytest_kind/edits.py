"""The table of edits that `test_edits.py` plays, in the notation of `support/scenarios.py`."""

from dataclasses import replace

from tests.support.scenarios import ANYTHING, MAIN, Scenario

# It is collected first, so what another file imports too is already loaded when that file asks.
EARLY = "tests/test_early.py"
SMALL = "tests/test_small.py"
COMMON = {
    "pytest.ini": """
        [pytest]
        addopts = --doctest-modules
        testpaths = tests shop/documented.py
    """,
    "shop/registry.py": "PRICES = {}",
}
COMMON_TO_WIDE = {
    "pytest.ini": "[pytest]",
    "conftest.py": "import pytest",
    "shop/registry.py": "PRICES = {}",
}
PRICE = "def price(): return <<1|2>>"
TEST = "def test_THIS(): assert THIS.price() == 1"
TEST_THRICE = "@thrice\ndef test_THIS(turn): assert THIS.price() == 1"
NEW_LINE = r"<<|# This moves every line.\n>>"

HARMLESS = [
    Scenario(
        "comment",
        code=rf"""
            {NEW_LINE}def price(amount):<<|  # In euros.\n\n    # Never below zero.>>
                if amount < 0:
                    raise ValueError(amount)
                return 1
        """,
        tests="""
            def test_THIS():
                assert THIS.price(1) == 1
                with pytest.raises(ValueError):
                    THIS.price(-1)
        """,
        flips={},
    ),
    Scenario(
        "reformatting",
        code=r"""
            NAMES = <<['a','b']|[\n    "a",\n    "b",\n]>>
            def price(<<a=1,b=0|\n    a=1,\n    b=0,\n>>):<< return (a+b)|\n    return a + b>>
        """,
        tests=TEST,
        flips={},
    ),
    Scenario(
        "comment_in_a_test_file",
        files={"tests/test_bystander.py": f"{NEW_LINE}def test_bystander(): pass"},
        flips={},
    ),
    Scenario(
        "function_that_no_test_runs",
        code="def price(): return 1\ndef unused(): return <<1|2>>",
        tests=TEST,
        flips={},
    ),
    Scenario("file_that_no_test_reads", files={"data/THIS.txt": "<<old|new>>"}, flips={}),
]

FUNCTIONS = [
    Scenario("function", TEST, PRICE),
    # Not in `MAIN`, whose text is an input of the test that formats a traceback.
    Scenario("own_body", files={SMALL: "def test_THIS(): assert <<True|False>>"}),
    Scenario(
        "mended_function",
        TEST,
        "def price(): return <<2|1>>",
        flips={f"{MAIN}::test_THIS": "passed"},
    ),
    Scenario("function_of_several_tests", TEST_THRICE, PRICE),
    Scenario(
        "handler_that_tests_leave_behind",
        "@thrice\ndef test_THIS(turn): assert THIS.add_and_call() == {1}",
        code="""
            _handlers = []
            def price(): return <<1|2>>
            def add_and_call():
                _handlers.append(price)
                return {handler() for handler in _handlers}
        """,
    ),
    Scenario(
        "function_that_an_edit_brings_into_use",
        TEST,
        "def price(): return <<1|base()>>\ndef base(): return <<1|1|2>>",
    ),
    Scenario(
        "property_getter",
        code="""
            class Item:
                @property
                def price(self): return <<1|2>>
                @price.setter
                def price(self, value): pass
        """,
        tests="def test_THIS(): assert THIS.Item().price == 1",
    ),
    Scenario(
        "nested_generator",
        code="""
            def price():
                def parts():
                    yield 0
                    yield <<1|2>>
                return sum(parts())
        """,
        tests=TEST,
    ),
    Scenario(
        "coroutine",
        code="async def price(): return <<1|2>>",
        tests="def test_THIS():\n    import asyncio\n    assert asyncio.run(THIS.price()) == 1",
    ),
    Scenario(
        "function_in_set_up",
        code=PRICE,
        tests="""
            @pytest.fixture
            def THIS_fixture(): assert THIS.price() == 1
            def test_THIS(THIS_fixture): pass
        """,
    ),
    Scenario(
        "function_in_teardown",
        code=PRICE,
        tests="""
            @pytest.fixture
            def THIS_fixture():
                yield
                assert THIS.price() == 1
            def test_THIS(THIS_fixture): pass
        """,
    ),
    Scenario(
        "new_thread",
        code=PRICE,
        tests="""
            from concurrent.futures import ThreadPoolExecutor
            def test_THIS():
                with ThreadPoolExecutor() as pool:
                    assert pool.submit(THIS.price).result() == 1
        """,
    ),
    Scenario(
        "thread_of_an_earlier_test",
        code=f"""
            from concurrent.futures import ThreadPoolExecutor
            POOL = ThreadPoolExecutor(1)
            {PRICE}
        """,
        tests="@thrice\ndef test_THIS(turn): assert THIS.POOL.submit(THIS.price).result() == 1",
    ),
]

WIDER_FIXTURES = [
    Scenario(
        "session_fixture",
        code=PRICE,
        tests="""
            @pytest.fixture(scope="session")
            def THIS_fixture(): return THIS.price()
            @thrice
            def test_THIS(THIS_fixture, turn): assert THIS_fixture == 1
        """,
    ),
    Scenario(
        "file_behind_two_wider_fixtures",
        files={"data/THIS.txt": "<<1|2>>"},
        tests="""
            @pytest.fixture(scope="session")
            def THIS_text(): return Path("data/THIS.txt").read_text()
            @pytest.fixture(scope="module")
            def THIS_number(THIS_text): return int(THIS_text)
            @thrice
            def test_THIS(THIS_number, turn): assert THIS_number == 1
        """,
    ),
    Scenario(
        "wider_fixture_asked_for_by_name",
        code=PRICE,
        tests="""
            @pytest.fixture(scope="module")
            def THIS_fixture(): return THIS.price()
            @thrice
            def test_THIS(request, turn): assert request.getfixturevalue("THIS_fixture") == 1
        """,
    ),
    Scenario(
        "class_set_up",
        code=PRICE,
        tests="""
            class Test_THIS:
                @classmethod
                def setup_class(cls): cls.price = THIS.price()
                @thrice
                def test_price(self, turn): assert self.price == 1
        """,
    ),
    Scenario(
        "unittest_class_set_up",
        code=PRICE,
        tests="""
            import unittest
            class Test_THIS(unittest.TestCase):
                @classmethod
                def setUpClass(cls): cls.price = THIS.price()
                def test_1(self): self.assertEqual(self.price, 1)
                def test_2(self): self.assertEqual(self.price, 1)
                def test_3(self): self.assertEqual(self.price, 1)
        """,
    ),
]


def _imported_by_its_test(name, assertion, code):
    tests = f"def test_THIS():\n    from shop import THIS\n    assert {assertion}"
    return Scenario(name, tests, files={"shop/THIS.py": code})


def _imported_by_its_file(name, assertion, code, files=None):
    tests = f"import shop.THIS\ndef test_THIS(): assert {assertion}"
    files = {SMALL: tests, "shop/THIS.py": code, **(files or {})}
    return Scenario(name, files=files, may_run=f"^{SMALL}::")


TOP_LEVELS = [
    _imported_by_its_test("class_attribute", "THIS.Tea.price == 1", "class Tea: price = <<1|2>>"),
    _imported_by_its_test(
        "default_argument", "THIS.price() == 1", "def price(n=<<1|2>>): return n"
    ),
    _imported_by_its_test(
        "decorator",
        "THIS.price() == 1",
        """
            def times(n): return lambda function: lambda: n * function()
            @times(<<1|2>>)
            def price(): return 1
        """,
    ),
    _imported_by_its_test("docstring", "THIS.price.__doc__ == 'Old'", "def price(): '<<Old|New>>'"),
    _imported_by_its_test(
        "function_turned_generator",
        "not __import__('inspect').isgeneratorfunction(THIS.price)",
        "def price(): <<return|yield>> 1",
    ),
]

IMPORTS_OF_A_FILE = [
    _imported_by_its_file(
        "constant_of_an_indirect_import",
        "shop.THIS.PRICE == 1",
        "from .THIS_base import PRICE",
        {"shop/THIS_base.py": "PRICE = <<1|2>>", EARLY: "import shop.THIS"},
    ),
    _imported_by_its_file(
        "function_run_by_an_import",
        "shop.THIS.PRICE == 1",
        f"{PRICE}\nPRICE = price()",
        {EARLY: "import shop.THIS"},
    ),
    _imported_by_its_file(
        "module_imported_for_its_side_effect",
        "shop.registry.PRICES['THIS'] == 1",
        "from shop.registry import PRICES\nPRICES['THIS'] = <<1|2>>",
    ),
]

IMPORTS_WHILE_RUNNING = [
    Scenario(
        "module_with_a_computed_name",
        files={"shop/THIS.py": "PRICE = <<1|2>>"},
        tests="""
            import importlib
            def test_THIS(): assert importlib.import_module(".".join(["shop", "THIS"])).PRICE == 1
        """,
    ),
    Scenario(
        "module_that_is_only_mocked",
        files={"shop/THIS.py": "def <<send|post>>(): pass"},
        tests="""
            from unittest import mock
            def test_THIS():
                with mock.patch("shop.THIS.send"): pass
        """,
    ),
    Scenario(
        "renamed_module",
        "def test_THIS(): import shop.THIS",
        files={"shop/THIS.py": "<<PRICE = 1|>>", "shop/THIS_2.py": "<<|PRICE = 1>>"},
    ),
    Scenario(
        "module_that_was_missing",
        "def test_THIS(): pytest.importorskip('shop.THIS')",
        files={"shop/THIS.py": "<<|PRICE = 1>>"},
        flips={f"{MAIN}::test_THIS": "passed"},
    ),
    Scenario(
        "patched_library_of_one_test",
        "def test_THIS():\n    import THIS\n    assert THIS.price() == 1",
        files={"PACKAGES/THIS.py": PRICE},
    ),
]

FILES = [
    Scenario(
        "data_file",
        "@thrice\ndef test_THIS(turn): assert int(Path('data/THIS.txt').read_text()) == 1",
        files={"data/THIS.txt": "<<1|2>>"},
    ),
    Scenario(
        "template",
        code="""
            import pkgutil, string
            def render():
                text = pkgutil.get_data("shop", "templates/THIS.html").decode()
                return string.Template(text).substitute(name="Ann")
        """,
        tests="def test_THIS(): assert 'Hello, Ann' in THIS.render()",
        files={"shop/templates/THIS.html": "<p> <<Hello|Bye>>, $name </p>"},
    ),
    Scenario(
        "snapshot",
        """
            def test_THIS():
                assert (Path(__file__).parent / "__snapshots__/THIS.txt").read_text().strip() == "1"
        """,
        files={"tests/__snapshots__/THIS.txt": "<<1|2>>"},
    ),
    Scenario(
        "deleted_data_file",
        "def test_THIS(): Path('data/THIS.txt').read_text()",
        files={"data/THIS.txt": "<<1|>>"},
    ),
    Scenario(
        "listing",
        "def test_THIS(): assert len(list(Path('THIS').iterdir())) == 1",
        files={"THIS/a.txt": "a", "THIS/b.txt": "<<|b>>"},
    ),
    Scenario(
        "absence",
        "def test_THIS(): assert not Path('data/THIS.txt').exists()",
        files={"data/THIS.txt": "<<|here>>"},
    ),
]

LINE_NUMBERS = [
    Scenario(
        "line_in_a_traceback",
        code=f"{NEW_LINE}def fail(): raise ValueError",
        tests="""
            import traceback
            def test_THIS():
                try:
                    THIS.fail()
                except ValueError:
                    assert 'THIS.py", line 1,' in traceback.format_exc()
        """,
    ),
    Scenario(
        "line_of_a_traceback_object",
        code=f"{NEW_LINE}def fail(): raise ValueError",
        tests="""
            def test_THIS():
                with pytest.raises(ValueError) as caught:
                    THIS.fail()
                assert caught.tb.tb_next.tb_lineno == 1
        """,
    ),
    Scenario(
        "line_in_a_warning",
        code=f"{NEW_LINE}import warnings\ndef warn(): warnings.warn('old')",
        tests="""
            def test_THIS():
                with pytest.warns(UserWarning) as caught:
                    THIS.warn()
                assert caught[0].lineno == 2
        """,
    ),
    Scenario(
        "line_in_a_log_record",
        code=f"{NEW_LINE}import logging\ndef log(): logging.getLogger('shop').error('no')",
        tests="""
            def test_THIS(caplog):
                THIS.log()
                assert caplog.records[0].lineno == 2
        """,
    ),
    Scenario(
        "comment_in_source_that_a_test_reads",
        code="def price(): return 1  # <<Done|To do>>",
        tests="import inspect\ndef test_THIS(): assert 'Done' in inspect.getsource(THIS.price)",
    ),
]

DOCTESTS = [
    Scenario(
        "function_of_a_doctest",
        files={"shop/documented.py": 'def THIS():\n    ">>> THIS()\\n1"\n    return <<1|2>>'},
        flips={"shop/documented.py::shop.documented.THIS": "failed"},
        may_run=r"documented\.THIS$",
    ),
    Scenario(
        "doctest_in_a_text_file",
        files={"tests/test_THIS.txt": ">>> 1\n<<1|2>>"},
        flips={"tests/test_THIS.txt::test_THIS.txt": "failed"},
    ),
]

CASES_THAT_COME_AND_GO = [
    Scenario(
        "deleted_test",
        files={SMALL: "<<def test_THIS(): pass|>>"},
        flips={f"{SMALL}::test_THIS": None},
        may_run=f"^{SMALL}::",
    ),
    Scenario(
        "deleted_module",
        files={
            "shop/THIS.py": "<<PRICE = 1|>>",
            "tests/test_THIS.py": "import shop.THIS\ndef test_it(): pass",
        },
        flips={"tests/test_THIS.py": "failed", "tests/test_THIS.py::test_it": None},
    ),
    # Last, since the next would have to wait for its calibration.
    Scenario(
        "new_test",
        files={SMALL: "<<|def test_THIS(): assert False>>"},
        flips={f"{SMALL}::test_THIS": "failed"},
        may_run=f"^{SMALL}::",
    ),
]

TOGETHER = [
    *FUNCTIONS,
    *WIDER_FIXTURES,
    *TOP_LEVELS,
    *IMPORTS_WHILE_RUNNING,
    *FILES,
    *LINE_NUMBERS,
    *DOCTESTS,
]
"""Edits that may run only their own tests, so that none can hide what another misses."""

_DOCSTRING = Scenario(
    "doctest_in_a_docstring",
    files={"shop/documented.py": 'def THIS():\n    ">>> 1\\n<<1|2>>"'},
    flips={"shop/documented.py::shop.documented.THIS": "failed"},
    may_run="^shop/documented.py::",
)
ONE_BY_ONE = [*IMPORTS_OF_A_FILE, _DOCSTRING, *CASES_THAT_COME_AND_GO]
"""Edits that may run a whole file."""

_MEMOISED = "import functools\n@functools.lru_cache\ndef price(): return <<1|2>>"
AFTER_A_RESTART = [
    Scenario("function_after_a_restart", TEST, PRICE),
    Scenario("lru_cache_after_a_restart", TEST_THRICE, _MEMOISED, may_run=ANYTHING),
]

# In either order the outer two fill the cache, and the one between only finds its value there.
_BETWEEN = """
    def test_before_THIS(): assert THIS.price(1) < THIS.price(2) and THIS.rate()
    def test_THIS(): assert THIS.price(1) == 1
    def test_after_THIS(): assert THIS.price(1) < THIS.price(3) and THIS.rate()
"""

_STATE = [
    Scenario("lru_cache", TEST_THRICE, _MEMOISED),
    Scenario(
        "cache_with_several_keys",
        code="""
            import functools
            def rate(): return 1
            @functools.lru_cache
            def price(n): return n * <<1|2>>
        """,
        tests=_BETWEEN,
    ),
    Scenario(
        "function_behind_a_cache_that_tests_also_call",
        code="""
            _prices = {}
            def rate(): return <<1|2>>
            def price(n):
                if n not in _prices:
                    _prices[n] = n * rate()
                return _prices[n]
        """,
        tests=_BETWEEN,
    ),
    Scenario(
        "file_behind_a_cache_with_several_keys",
        code="""
            import functools, pathlib
            def rate(): return 1
            @functools.lru_cache
            def price(n): return n * int(pathlib.Path("data/THIS.txt").read_text())
        """,
        tests=_BETWEEN,
        files={"data/THIS.txt": "<<1|2>>"},
    ),
    Scenario(
        "global_of_a_module",
        code="""
            _price = None
            def load(): return <<1|2>>
            def price():
                global _price
                _price = _price or load()
                return _price
        """,
        tests=TEST_THRICE,
    ),
    Scenario(
        "cached_data_file",
        code="""
            _cache = {}
            def price():
                if not _cache:
                    with open("data/THIS.txt") as file:
                        _cache["price"] = int(file.read())
                return _cache["price"]
        """,
        tests=TEST_THRICE,
        files={"data/THIS.txt": "<<1|2>>"},
    ),
    Scenario(
        "module_that_an_earlier_test_imported",
        files={"shop/THIS.py": "PRICE = <<1|2>>"},
        tests="""
            import importlib
            @thrice
            def test_THIS(turn): assert importlib.import_module("shop." + "THIS").PRICE == 1
        """,
    ),
    Scenario(
        "function_that_becomes_memoised",
        code=r"""
            import functools
            <<|@functools.lru_cache\n>>def price(): return <<1|1|2>>
        """,
        tests=TEST_THRICE,
    ),
    Scenario(
        "new_memoised_function",
        code=r"""
            import functools
            def price(): return <<1|base()>>
            <<|@functools.lru_cache\ndef base(): return >><<|1|2>>
        """,
        tests=TEST_THRICE,
    ),
]

_COLLECTION = [
    Scenario(
        "parameters_from_a_file",
        files={"data/THIS.txt": "1 <<2|3>>"},
        tests="""
            @pytest.mark.parametrize("n", Path("data/THIS.txt").read_text().split())
            def test_THIS(n): assert n != "3"
        """,
        flips={f"{MAIN}::test_THIS[2]": None, f"{MAIN}::test_THIS[3]": "failed"},
    ),
    Scenario(
        "parameter_from_a_file_that_keeps_its_id",
        files={"data/THIS.json": '[{"price": <<1|2>>}]'},
        tests="""
            import json
            @pytest.mark.parametrize("row", json.loads(Path("data/THIS.json").read_text()))
            def test_THIS(row): assert row["price"] == 1
        """,
    ),
    Scenario(
        "function_run_in_collection",
        code=PRICE,
        tests="""
            def pytest_generate_tests(metafunc):
                if "THIS_price" in metafunc.fixturenames:
                    metafunc.parametrize("THIS_price", [THIS.price()], ids=["only"])
            def test_THIS(THIS_price): assert THIS_price == 1
        """,
    ),
]

_SET_UP = [
    Scenario(
        "fixture_in_conftest",
        "def test_THIS(THIS): assert THIS == 1",
        files={"conftest.py": "@pytest.fixture\ndef THIS(): return <<1|2>>"},
    ),
    Scenario(
        "new_conftest",
        "def test_THIS(THIS): assert THIS == 1",
        files={
            "conftest.py": "@pytest.fixture\ndef THIS(): return 1",
            "tests/conftest.py": r"<<|import pytest\n@pytest.fixture\ndef THIS(): return 2>>",
        },
    ),
    Scenario(
        "module_that_only_conftest_imports",
        "from shop.registry import PRICES\ndef test_THIS(): assert PRICES['THIS'] == 1",
        files={
            "conftest.py": "import shop.THIS",
            "shop/THIS.py": "from shop.registry import PRICES\nPRICES['THIS'] = <<1|2>>",
        },
    ),
    Scenario(
        "changed_config",
        "@pytest.mark.xfail\ndef test_THIS(): pass",
        files={"pytest.ini": "xfail_strict = <<false|true>>"},
    ),
    Scenario(
        "patched_library",
        f"import THIS\n{TEST}",
        files={"PACKAGES/THIS/__init__.py": PRICE},
    ),
    Scenario(
        "upgraded_library",
        "from importlib.metadata import version\ndef test_THIS(): assert version('THIS') == '1'",
        files={
            "PACKAGES/THIS-1.dist-info/METADATA": r"<<Name: THIS\nVersion: 1|>>",
            "PACKAGES/THIS-2.dist-info/METADATA": r"<<|Name: THIS\nVersion: 2>>",
        },
    ),
    Scenario(
        "new_plugin",
        "def test_THIS(THIS): pass",
        files={
            "PACKAGES/THIS.py": r"<<|import pytest\n@pytest.fixture\ndef THIS(): pass>>",
            "PACKAGES/THIS-1.dist-info/METADATA": r"<<|Name: THIS\nVersion: 1>>",
            "PACKAGES/THIS-1.dist-info/entry_points.txt": r"<<|[pytest11]\nTHIS = THIS>>",
        },
        flips={f"{MAIN}::test_THIS": "passed"},
    ),
]

WIDE = [replace(each, may_run=ANYTHING) for each in (*_STATE, *_COLLECTION, *_SET_UP)]
"""Edits that may run the whole suite."""
