"""A check with a case for each Markdown file, which fails on each line that is not `ok`."""

ODD = "-a\n\x1b[31m'`<b>&]]>"
_SCRIPT = """
import json, sys
page = json.load(open(sys.argv[1]))["case"]
print("saw", page)
lines = [(n, line) for n, line in enumerate(open(page).read().splitlines(), 1) if line != "ok"]
for number, line in lines:
    print(f"{page}:{number}: is {line}", file=sys.stderr)
sys.exit(bool(lines))
"""


def pages_check(project, pages, first="", **fields):
    for name, content in pages.items():
        project.write(f"{name}.md", content)
    project.script("pages", first + _SCRIPT, **{"for_each": "*.md"} | fields)
