schema_version: 1
id: tickets_have_plans
type: deterministic
description: Every sample ticket names a plan that exists.
tags: [data]
script: |
  import csv
  import json
  import sys
  from pathlib import Path

  plans = {plan["id"] for plan in json.loads(Path("data/plans.json").read_text())["plans"]}
  with open("data/tickets.csv", newline="") as file:
      for number, ticket in enumerate(csv.DictReader(file), 2):
          if ticket["plan"] not in plans:
              sys.exit(f"data/tickets.csv:{number}: there is no plan '{ticket['plan']}'")
