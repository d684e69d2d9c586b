schema_version: 1
id: docs_match_prices
type: deterministic
description: The plans page shows the prices that are charged.
tags: [docs]
script: |
  import json
  import sys
  from pathlib import Path

  plans = json.loads(Path("data/plans.json").read_text())["plans"]
  prices = {plan["id"]: plan["monthly_price"] for plan in plans}
  for number, line in enumerate(Path("docs/plans.md").read_text().splitlines(), 1):
      cells = [cell.strip() for cell in line.strip("|").split("|")]
      price = prices.pop(cells[0], None)
      if price is not None and cells[1] != f"{price} EUR":
          sys.exit(f"docs/plans.md:{number}: {cells[0]} costs {price} EUR, not {cells[1]}")
  if prices:
      sys.exit(f"docs/plans.md:1: nothing is said of {', '.join(prices)}")
