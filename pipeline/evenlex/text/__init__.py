"""Text rules, and the words they make: always those that `tokenizers` makes."""
