schema_version: 1
id: replies_name_department
type: predicate
description: Each reply tells the customer which department has the ticket.
tags: [model]
of: replies
extract: json  # The output is text. This hands it over as the object that it holds.
script: |
  def check(run):
      department, reply = run["output"]["department"], run["output"]["reply"]
      assert department.lower() in reply.lower(), f"the reply does not name {department}"
