"""From shards of text to word counts: tasks, their reduce, stored tables, and the two engines."""
