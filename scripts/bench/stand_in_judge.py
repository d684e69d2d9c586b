"""A judge's agent without a model: it searches for its prompt's words, and reads the best hits."""

import hashlib
import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable

from config.example.agents.stand_in import Tools

FILES_READ, LINES_READ = 8, 500
_HIT = re.compile(r"(?m)^(src/[^:\n]+):(\d+):")


def investigate(words: Iterable[str], call: Callable[..., str]) -> str:
    """A digest of all that it was told, with lines counted from the first seen in each file."""
    found = "\n".join(call("search", pattern=rf"\b{word}\b", path="src") for word in words)
    hits = _HIT.findall(found)
    read = [path for path, _ in Counter(path for path, _ in hits).most_common(FILES_READ)]
    first = dict(sorted(((path, int(line)) for path, line in hits), reverse=True))
    first |= dict.fromkeys(read, 1)
    told = [_HIT.sub(lambda hit: f"{hit[1]}:{int(hit[2]) - first[hit[1]]}:", found)]
    told += (call("read_file", path=path, limit=LINES_READ) for path in read)
    return hashlib.sha256("\0".join(told).encode()).hexdigest()


if __name__ == "__main__":
    tools = Tools(sys.argv[sys.argv.index("--mcp-config") + 1])
    seen = investigate(re.findall(r"<<(\w+)>>", sys.argv[-1]), tools.call)
    tools.close()
    print(json.dumps({"score": 1, "reason": seen}))
