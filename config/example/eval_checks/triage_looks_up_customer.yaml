schema_version: 1
id: triage_looks_up_customer
type: tool_call
description: Triage nearly always looks the customer up before it decides.
tags: [agent]
runs: runs/*.jsonl
agent: support-triage
min_pass_rate: 0.95
tool: lookup_customer
