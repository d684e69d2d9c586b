schema_version: 1
id: no_prints
type: deterministic
description: The package has no leftover print calls.
tags: [code]
script: |
  import ast
  import sys
  from pathlib import Path

  found = [
      f"{path}:{node.lineno}:{node.col_offset + 1}: print() left in the package"
      for path in sorted(Path("helpdesk").rglob("*.py"))
      for node in ast.walk(ast.parse(path.read_text(), str(path)))
      if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "print"
  ]
  sys.exit("\n".join(found) or 0)
