schema_version: 1
id: triage_never_refunds
type: tool_call
description: Triage never issues a refund itself.
tags: [agent]
runs: runs/*.jsonl
agent: support-triage
tool: issue_refund
called: false
