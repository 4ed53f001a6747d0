"""Kernels that turn text into words.

Text is valid UTF-8, followed by `PADDING` bytes of any value, so that whole machine words can be
read and written at its end. Indices are made unsigned, which spares the test for negative ones.
"""

PADDING = 32
