"""A process that crashes has not told what it last used. Mending that must still run it again."""

import pytest

from tests.support.suites import Suite, in_oldest_and_newest

pytestmark = in_oldest_and_newest

SHOP = "import os\ndef connect():\n    if not os.path.exists('mended'): {}\n"
TEST = "def test_it(): pass"
PLACES = {
    "collection": {"test_it.py": f"import shop\nshop.connect()\n{TEST}"},
    "test": {"test_it.py": "import shop\ndef test_it(): shop.connect()"},
    "ending": {
        "test_it.py": TEST,
        "conftest.py": "import shop\ndef pytest_unconfigure(): shop.connect()",
    },
}
MENDS = {"function": {"shop.py": SHOP.format("pass")}, "file": {"mended": ""}}


@pytest.mark.parametrize("place", PLACES)
def test_mending_what_crashed_gives_a_pass(project, environment, place):
    suite, broken = Suite(project, environment), {"shop.py": SHOP.format("os._exit(3)")}
    suite.write(broken | PLACES[place])
    suite.start()
    for mend in MENDS.values():
        suite.write(broken)
        assert suite.verdict()["status"] in ("error", "failed")
        suite.write(mend)
        assert suite.verdict()["status"] == "passed"
        assert suite.statuses() == {"test_it.py::test_it": "passed"}
