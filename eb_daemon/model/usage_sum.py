"""A sum of what runs have used, from which a run can be taken out again without a trace."""

from collections import Counter

from msgspec.structs import asdict

from eb_daemon.model.outcome import Usage

_MICRO = 1_000_000


class UsageSum:
    def __init__(self) -> None:
        self._millionths: Counter[str] = Counter()
        self._reporting: Counter[str] = Counter()

    def add(self, usage: Usage, sign: int) -> None:
        for name, amount in asdict(usage).items():
            if amount is not None:
                self._millionths[name] += sign * round(amount * _MICRO)
                self._reporting[name] += sign

    @property
    def details(self) -> dict[str, float]:
        """Each amount that any run has reported."""
        return {name: _amount(name, self._millionths[name]) for name in +self._reporting}

    def extended(self, runs: int, like: "UsageSum") -> Usage | None:
        """As a sum over so many runs, where each that it lacks counts as the mean of `like`."""

        def over_all(name: str) -> float | None:
            if not like._reporting[name]:
                return None
            mean = like._millionths[name] / like._reporting[name]
            return _amount(name, self._millionths[name] + mean * (runs - self._reporting[name]))

        tokens, cost = over_all("tokens"), over_all("cost_usd")
        if tokens is None:
            return None if cost is None else Usage(None, cost)
        return Usage(int(tokens), cost)


def _amount(name: str, millionths: float) -> float:
    return round(millionths / _MICRO) if name == "tokens" else round(millionths) / _MICRO
