"""The peers of `evenlex tokenize`, on a folder of parquet files.

    token_shards.py datatrove|gigatoken TOKENIZER_JSON CORPUS OUTPUT

gigatoken writes no shards, so it prints the seconds of its `encode_batch` call alone.
"""

import os
import sys
import time
from pathlib import Path


def datatrove(tokenizer, corpus, output):
    """A process for each core, in each of which `tokenizers` may use every core."""
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import ParquetReader
    from datatrove.pipeline.tokens import MegatronDocumentTokenizer

    steps = [
        ParquetReader(corpus, glob_pattern="**/*.parquet"),
        MegatronDocumentTokenizer(output, tokenizer_name_or_path=tokenizer),
    ]
    LocalPipelineExecutor(steps, tasks=os.cpu_count(), logging_dir=f"{output}/logs").run()


def gigatoken(tokenizer, corpus, output):
    import gigatoken
    import pyarrow.parquet as pq

    files = sorted(Path(corpus).rglob("*.parquet"))
    texts = [text for file in files for text in pq.read_table(file)["text"].to_pylist()]
    encoder = gigatoken.Tokenizer(tokenizer)
    start = time.perf_counter()
    encoder.encode_batch(texts)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    {"datatrove": datatrove, "gigatoken": gigatoken}[sys.argv[1]](*sys.argv[2:])
