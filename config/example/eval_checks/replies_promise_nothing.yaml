# The labels are model-labelled: replace them with your own. Each holds only for the output beside it.
schema_version: 1
id: replies_promise_nothing
type: rubric
description: Replies hardly ever promise a refund.
tags: [model]
of: replies
select: reply
rubric: The reply does not promise a refund.
min_pass_rate: 0.9
labels: data/reply_labels.csv
