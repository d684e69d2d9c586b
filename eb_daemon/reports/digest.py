"""`check_definition_sha256`. Other programs recompute it, so its framing is eval-banana's."""

import hashlib

from eb_daemon.model.check import Check

_DOMAIN = b"eval-banana/check-definition-sha256/v1\0"


def definition_digest(check: Check) -> str:
    """Covers the check file as it was loaded, and its `script_path` as that is on disk now."""
    components = [(b"definition.yaml", check.content)]
    if script_path := getattr(check.definition, "script_path", None):
        script = check.path.parent / script_path
        try:
            content = script.read_bytes() if script.is_file() else None
        except (OSError, ValueError):
            content = None
        name = b"referenced-script-unavailable" if content is None else b"referenced-script"
        components.append((name, content or b""))
    digest = hashlib.sha256(_DOMAIN)
    for component in components:
        for part in component:
            digest.update(len(part).to_bytes(8, "big"))
            digest.update(part)
    return f"sha256:{digest.hexdigest()}"
