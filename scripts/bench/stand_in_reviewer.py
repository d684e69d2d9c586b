"""A judge's agent without a model: it finds its way to a file, reads it, and follows its names."""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Callable

from config.example.agents.stand_in import Tools

NAMES, FILES_READ, LINES_READ = 3, 3, 80
_NAME = re.compile(r"\t(?:async def|def|class) ([a-zA-Z]\w{5,})|`([a-z]+_\w+)`")


def review(subject: str, call: Callable[..., str]) -> None:
    call("list_files")
    call("list_files", path=os.path.dirname(subject))
    names = dict.fromkeys(map("".join, _NAME.findall(call("read_file", path=subject))))
    hits = [
        (path, int(line))
        for name in list(names)[:NAMES]
        for path, line in re.findall(
            r"(?m)^([^:\n]+):(\d+):", call("search", pattern=rf"\b{name}\b")
        )
        if path != subject
    ]
    for path, _ in Counter(path for path, _ in hits).most_common(FILES_READ):
        first = min(line for other, line in hits if other == path)
        call("read_file", path=path, offset=max(1, first - LINES_READ // 2), limit=LINES_READ)


if __name__ == "__main__":
    tools = Tools(sys.argv[sys.argv.index("--mcp-config") + 1])
    review(re.findall(r"<<(.+)>>", sys.argv[-1])[0], tools.call)
    tools.close()
    print(json.dumps({"score": 1}))
