"""Kernels that train a unigram model: finding seed pieces, and walking the lattices of words.

They share one `text`: all distinct words as symbols, numbered from 1, each word followed by a 0.
"""
