"""Tests that depend on what ran, or was imported, before them."""

import pytest

from tests.support.scenarios import ANYTHING, MAIN, Scenario, Stage
from tests.support.suites import Suite, in_oldest_and_newest

pytestmark = in_oldest_and_newest

RELIANT = "tests/test_reliant.py"
# In most, the first edit changes nothing, but would flip the test if that ran by itself.
SCENARIOS = [
    Scenario(
        "needs_an_earlier_test",
        code="""
            STOCK = []
            def deliver(): STOCK.append(<<1|1|2>>)
            def stock(): return <<STOCK|list(STOCK)>>
        """,
        tests="""
            def test_delivery(): THIS.deliver()
            def test_THIS(): assert THIS.stock() == [1]
        """,
        may_run=ANYTHING,
    ),
    Scenario(
        "spoilt_by_an_earlier_test",
        code="""
            ORDERS = []
            def order(): <<ORDERS.append(1)|ORDERS.append(1)|pass>>
            def orders(): return <<ORDERS|list(ORDERS)>>
        """,
        tests="""
            def test_ordering(): THIS.order()
            def test_THIS(): assert THIS.orders() == []
        """,
        flips={f"{MAIN}::test_THIS": "passed"},
        may_run=ANYTHING,
    ),
    Scenario(
        "needs_the_import_of_another_file",
        code="from shop.registry import PRICES\nPRICES['tea'] = <<1|1|2>>",
        files={
            "shop/registry.py": "PRICES = {}\ndef price(name): return <<|0 + >>PRICES[name]",
            RELIANT: "from shop.registry import price\ndef test_THIS(): assert price('tea') == 1",
        },
        may_run=ANYTHING,
    ),
    Scenario(
        "loses_the_import_of_another_file",
        tests="<<import shop.THIS|>>",
        files={
            "shop/THIS.py": "import shop\nshop.IS_OPEN = True",
            RELIANT: "import shop\ndef test_THIS(): assert shop.IS_OPEN",
        },
        may_run=ANYTHING,
    ),
    # pytest lays a wider fixture's teardown on whichever test is the last to run.
    Scenario(
        "teardown_of_a_class",
        code="def close(): assert <<True|False>>",
        tests="""
            class Test_THIS:
                @classmethod
                def teardown_class(cls): THIS.close()
                @thrice
                def test_it(self, turn): pass
        """,
        flips={f"{MAIN}::Test_THIS::test_it[3]": "failed"},
        may_run=ANYTHING,
    ),
]
# Its neighbours warm the shop up, so the test takes the same path in either order. The first edit
# runs it alone, on the other path, and the second breaks the path that it took before.
PARTIAL_RUN = Scenario(
    "partial_run",
    code="""
        WARM = []
        def warm_price(): return <<1|1|2>>
        def cold_price(): return 1
        def price(): return warm_price() if WARM else cold_price()
        def warm_up():
            WARM.append(True)
            price()
    """,
    tests="""
        def test_warming_up_before(): THIS.warm_up()
        def test_THIS(): assert THIS.price() == <<1|+1>>
        def test_warming_up_after(): THIS.warm_up()
    """,
    may_run=ANYTHING,
)


@pytest.fixture(scope="module")
def stage(new_project, environment):
    with new_project() as project:
        yield Stage(Suite(project, environment), SCENARIOS)


def test_a_warning_names_each_test_that_depends_on_order_and_no_other(stage):
    problems = stage.suite.daemon.status()["problems"]
    said = " ".join(each["message"] for each in problems if each["severity"] == "warning")
    assert f"{MAIN}::test_needs_an_earlier_test" in said
    assert f"{MAIN}::test_spoilt_by_an_earlier_test" in said
    assert "Test_teardown_of_a_class" not in said


@pytest.mark.parametrize("scenario", SCENARIOS, ids=str)
def test_it_has_the_status_that_it_has_in_a_whole_run(stage, scenario):
    stage.play(scenario)


def test_after_all_the_edits_a_fresh_pytest_agrees(stage):
    stage.compare_with_pytest()


def test_a_partial_run_only_adds_to_what_a_test_depends_on(project, environment):
    stage = Stage(Suite(project, environment), [PARTIAL_RUN])
    assert stage.play(PARTIAL_RUN)[0] == f"{MAIN}::test_partial_run"
    stage.compare_with_pytest()
