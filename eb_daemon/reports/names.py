"""What a case's files are called."""

import hashlib
import re


def case_stem(case_id: str) -> str:
    """A name among the files in its check's folder, which has no dot and fits any file system."""
    readable = re.sub(r"[^A-Za-z0-9_-]+", "-", case_id).strip("-")[-60:]
    return f"{readable}-{hashlib.sha256(case_id.encode()).hexdigest()[:12]}".lstrip("-")
