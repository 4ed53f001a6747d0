"""A run's files: writing them as one, and reading them back."""

from evenlex.outputs.finished import Run, load_tokenizer, open_run

__all__ = ["Run", "load_tokenizer", "open_run"]
