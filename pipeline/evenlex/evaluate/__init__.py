"""What tokenizers cost in each language, and how evenly."""
