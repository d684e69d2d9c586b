import pytest
from helpdesk.routing import route


class TestRoute:
    @pytest.mark.parametrize("subject", ["Refund for March", "Missing invoice"])
    def test_money_goes_to_billing(self, subject):
        assert route(subject) == "billing"

    def test_a_crash_goes_to_engineering(self):
        assert route("Crash on export") == "engineering"

    def test_anything_else_goes_to_support(self):
        assert route("How do I invite someone?") == "support"
