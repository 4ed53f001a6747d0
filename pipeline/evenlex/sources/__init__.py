"""From a config's sources to batches of documents.

`plan` finds the files (`patterns`, `dataset`) and cuts them into shards, or has `sampling` pick
some. `read` turns a shard into checked batches, through a reader in `formats`. `parallel` aligns
dev and test text.
"""
