"""Regenerates config/check.schema.json: `python -m scripts.write_schema`."""

from pathlib import Path

from eb_daemon.kinds import DEFINITIONS
from eb_daemon.project.schema import schema_text

SCHEMA = Path(__file__).resolve().parents[1] / "config" / "check.schema.json"

if __name__ == "__main__":
    SCHEMA.write_text(schema_text(DEFINITIONS), encoding="utf-8")
