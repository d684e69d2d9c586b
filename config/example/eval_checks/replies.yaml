# A real model costs money, so a dataset runs only when you ask. See ../README.md.
schema_version: 1
id: replies
type: dataset
description: The model gives most tickets to the right department.
tags: [model]
dataset: data/questions.csv
call: helpdesk.agent:reply
select: department
min_pass_rate: 0.8
