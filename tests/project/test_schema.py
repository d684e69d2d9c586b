"""The JSON Schema of check files."""

import json

import jsonschema_rs
import pytest

from eb_daemon.kinds import DEFINITIONS
from eb_daemon.project.schema import schema_text
from scripts.write_schema import SCHEMA

COMMON = {"schema_version": 1, "id": "a", "description": "d"}
SCRIPT = {**COMMON, "type": "deterministic", "script": "pass"}


def test_the_published_schema_is_up_to_date():
    expected = json.loads(schema_text(DEFINITIONS))
    assert json.loads(SCHEMA.read_text()) == expected, "Run: python -m scripts.write_schema"


@pytest.mark.parametrize(
    ("check", "valid"),
    [
        (SCRIPT, True),
        ({**SCRIPT, "tags": "fast", "inputs": ["src/**"], "timeout_seconds": 1.5}, True),
        ({**COMMON, "type": "harness_judge", "instructions": "Look."}, True),
        ({**COMMON, "type": "harness_judge"}, False),
        ({**SCRIPT, "instructions": "Look."}, False),
        ({**SCRIPT, "type": "llm_judge"}, False),
        ({**SCRIPT, "id": "a.b"}, False),
    ],
)
def test_the_schema_tells_good_checks_from_bad(check, valid):
    assert (
        jsonschema_rs.validator_for(json.loads(schema_text(DEFINITIONS))).is_valid(check) == valid
    )
