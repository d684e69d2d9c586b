schema_version: 1
id: routing
type: deterministic
description: The router sends each sample ticket to the right department.
tags: [code]
script_path: routing.py
