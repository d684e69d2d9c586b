schema_version: 1
id: unit_tests
type: pytest
description: The package's test suite passes.
tags: [code]
