"""The kind of input that is some of the functions of a Python file."""

from eb_daemon.inputs.kinds.base import Reading, See
from eb_daemon.inputs.kinds.context import Index
from eb_daemon.inputs.kinds.paths import Content
from eb_daemon.model.record import Input


class Code(Content):
    change = "has other code"

    def measure(self, input_: Input, last: Reading, index: Index, see: See) -> Reading:
        state = see(input_.path)
        if (source := state.source()) is None:
            return Reading(state.content())
        return (
            last if last.memo is source else Reading(source.fingerprint(input_.pieces), memo=source)
        )

    def portable(self, input_: Input, index: Index) -> str:
        return index.fingerprint(input_)
