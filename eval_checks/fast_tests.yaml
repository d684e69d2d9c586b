schema_version: 1
id: fast_tests
type: pytest
description: The tests that stay in one process pass, as in `make test-fast`.
args: [-p, tests.support.fast]
