"""What the names in a check's own code are taken to show."""

import pytest

from eb_daemon.execution.tracing.commands.expand import Invocation, expand
from eb_daemon.execution.tracing.own_code import mentions_in

READ_THE_CLOCK = [
    "import time; time.time()",
    "import time as t; t.time_ns()",
    "from time import time as now; now()",
    "from time import *; localtime()",
    "import time; time.strftime('%Y')",
    "import time; time.clock_gettime(time.CLOCK_REALTIME)",
    "import datetime; datetime.datetime.now(datetime.UTC)",
    "from datetime import date as d; d.today()",
    "from datetime import *; datetime.utcnow()",
    "from datetime import datetime\ndef f(clock=datetime.now): pass",
    "from django.utils import timezone; timezone.now()",
    "import pandas as pd; pd.Timestamp('today')",
    "__import__('time').time()",
    "db.execute(\"select date('now')\")",
    "run(['git', 'log', '--since', 'yesterday'])",
    "syntax of a later Python: datetime.now()",
]
DO_NOT = [
    "import time; time.sleep(1); time.monotonic(); time.perf_counter()",
    "import time; time.strftime('%Y', time.gmtime(0))",
    "from datetime import time, datetime; time(12); datetime.fromisoformat(text).time()",
    "# datetime.now()\nprint('time.time() is not used today')",
    "def expired(now, event): return event.time < now or event.now",
    "import logging, uuid; logging.warning(uuid.uuid1())",
]


@pytest.mark.parametrize("source", READ_THE_CLOCK + DO_NOT)
def test_the_clock_in_python(source):
    assert bool(mentions_in(source.encode(), (), (), "/p").clock) == (source in READ_THE_CLOCK)


@pytest.mark.parametrize(
    ("command", "clock"),
    [
        ('test "$(date +%s)" -lt 9', "a command uses `date`"),
        ("make", "a command uses `date`"),
        ("openssl x509 -checkend 0 -in a.pem", "a command uses `openssl -checkend`"),
        ("find . -mtime +7", "a command uses `find -mtime`"),
        ("python -c 'import time; time.time()'", "a command uses `time.time`"),
        ("python age.py | tee", "age.py uses `time.time`"),
        ("git log --since=1.week", "a command uses `--since`"),
        ("test $EPOCHSECONDS -lt 9", "a command uses `EPOCHSECONDS`"),
        ("perl -e 'exit(time > 9)'", "a command uses `time`"),
        ("node age.js", "age.js uses `Date.now`"),
        ("ruff check age.py; python -m mypy age.py; eslint age.js; grep date Makefile", ""),
        ("node_modules/.bin/tool", ""),
    ],
)
def test_the_clock_in_commands(project, command, clock):
    project.write("Makefile", "all:\n\tdate -u\n")
    project.write("age.py", "import time; time.time()")
    project.write("age.js", "Date.now()")
    project.write("node_modules/.bin/tool", "#!/bin/sh\ndate\n")
    commands = expand(Invocation(("sh", "-c", command), str(project.root)))
    assert mentions_in(b"", (), commands, str(project.root)).clock == clock


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("env = dict(os.environ); env['STAGE']", {"STAGE"}),
        ("os.system('test $STAGE = ${MODE}')", {"STAGE", "MODE"}),
        ("[name for name in os.environ if name.startswith('APP_')]", {"APP_*"}),
        ("class Settings(BaseSettings):\n    stage: str", {"STAGE"}),
        ("print('ALL IS WELL')", set()),
    ],
)
def test_variables_that_code_names(source, names):
    assert mentions_in(source.encode(), (), (), "/p").variables == names
