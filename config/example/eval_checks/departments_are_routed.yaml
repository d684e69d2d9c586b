# A stand-in answers this judge, so it needs no account. See .eval-banana/config.toml.
# A real agent costs money, so an edit only makes a judge stale, and it runs when you ask.
schema_version: 1
id: departments_are_routed
type: harness_judge
description: >-
  The code can send a ticket to every department that the triage prompt offers. A stand-in judges
  this, and makes up its cost.
tags: [docs]
instructions: >-
  Read prompts/triage.md. For each department that it offers, find the code in helpdesk/ that
  sends a ticket there.
