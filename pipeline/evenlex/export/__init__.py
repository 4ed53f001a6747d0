"""Tokenizers in other formats, and smaller ones."""
