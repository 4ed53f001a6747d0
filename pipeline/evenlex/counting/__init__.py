"""From shards of text to word counts: tasks, their reduce, stored tables, and the two engines."""

from evenlex.counting.words import count_documents

__all__ = ["count_documents"]
