"""Runs the project's own router over the sample tickets."""

import csv
import json
import sys
from pathlib import Path

root = Path(json.loads(Path(sys.argv[1]).read_text())["project_root"])
sys.path.insert(0, str(root))

from helpdesk.routing import route  # noqa: E402

with (root / "data/tickets.csv").open(newline="") as file:
    wrong = [
        f"data/tickets.csv:{number}: {ticket['id']} goes to {got}, not {ticket['department']}"
        for number, ticket in enumerate(csv.DictReader(file), 2)
        if (got := route(ticket["subject"])) != ticket["department"]
    ]
sys.exit("\n".join(wrong) or 0)
