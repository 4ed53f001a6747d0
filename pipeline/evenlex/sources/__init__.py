"""Turns a config's sources into batches of documents.

`files` finds a source's files (`patterns`, `dataset`) and names their `languages`. `plan` cuts them
into shards, or into `sections` if it does not open them. `sampling` picks some of a language, in
`windows` and within `quotas`. `read` turns a `shard` into checked batches, through a reader in
`formats`. `parallel` aligns dev and test text.
"""
