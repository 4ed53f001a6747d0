"""Print the seconds spent inside one method of a library's `BPE` class, on a file's lines.

    methods.py evenlex|youtokentome encode|singly|decode MODEL TEXT

`singly` encodes a sentence a call, for up to 100,000 sentences from all over the file.
"""

import sys
import time
from importlib import import_module

BATCH_BYTES = 50_000_000  # the lists of a whole large corpus would not fit in memory
SINGLES = 100_000


def timed(function, argument):
    start = time.perf_counter()
    function(argument)
    return time.perf_counter() - start


def batches(file):
    with open(file, encoding="utf-8", newline="\n") as text:
        while lines := text.readlines(BATCH_BYTES):
            yield [line[:-1] for line in lines]


def seconds(bpe, work, file):
    if work == "encode":
        return sum(timed(bpe.encode, batch) for batch in batches(file))
    if work == "decode":
        return sum(timed(bpe.decode, bpe.encode(batch)) for batch in batches(file))
    lines = [line for batch in batches(file) for line in batch]
    chosen = lines[:: len(lines) // SINGLES + 1]
    return sum(timed(bpe.encode, [line]) for line in chosen)


if __name__ == "__main__":
    library, work, model, text = sys.argv[1:]
    print(seconds(import_module(library).BPE(model), work, text))
