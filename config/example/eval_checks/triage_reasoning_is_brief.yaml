schema_version: 1
id: triage_reasoning_is_brief
type: length
description: Triage gives its reasoning in about one sentence.
tags: [agent]
runs: runs/*.jsonl
agent: support-triage
last: 50
select: reasoning
min: 20
max: 160
