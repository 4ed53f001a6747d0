"""Kernels that turn words into token ids, and move ragged arrays about."""
