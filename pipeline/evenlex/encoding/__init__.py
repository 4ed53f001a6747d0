"""Bulk encoding and decoding, with the results of `tokenizers`."""
