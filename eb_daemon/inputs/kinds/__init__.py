"""The kinds of input by name. A new one is a class, a line here and a word in `InputKind`."""

from eb_daemon.inputs.kinds.base import KindOfInput
from eb_daemon.inputs.kinds.code import Code
from eb_daemon.inputs.kinds.names import Glob, Listing, Module
from eb_daemon.inputs.kinds.paths import Content, Presence, Stat
from eb_daemon.inputs.kinds.surroundings import Call, Project, Variable
from eb_daemon.inputs.kinds.tracked import Tracked
from eb_daemon.model.record import InputKind

KINDS: dict[InputKind, KindOfInput] = {
    "content": Content(),
    "code": Code(),
    "presence": Presence(),
    "stat": Stat(),
    "listing": Listing(),
    "module": Module(),
    "glob": Glob(),
    "project": Project(),
    "tracked": Tracked(),
    "environment": Variable(),
    "call": Call(),
}
