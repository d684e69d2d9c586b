schema_version: 1
id: docs_links
type: deterministic
description: Every relative link in the docs leads to a file.
tags: [docs]
script: |
  import re
  import sys
  from pathlib import Path

  broken = [
      f"{page}:{number}:{link.start(1) + 1}: {link[1]} does not exist"
      for page in sorted(Path("docs").rglob("*.md"))
      for number, line in enumerate(page.read_text().splitlines(), 1)
      for link in re.finditer(r"\]\(([^):#]+)\)", line)
      if not (page.parent / link[1]).exists()
  ]
  sys.exit("\n".join(broken) or 0)
