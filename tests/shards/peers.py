"""Runs where datatrove, Megatron and torch are installed.

    peers.py TOKENIZER_JSON TEXTS_JSON MEGATRON_PREFIX DS_FILE OUTPUT

Writes the texts with datatrove into OUTPUT, and prints what both readers find in our shards.
"""

import json
import sys
from pathlib import Path

from datatrove.data import Document
from datatrove.pipeline.tokens import DocumentTokenizer, MegatronDocumentTokenizer
from datatrove.utils.dataset import DatatroveFileDataset
from megatron.core.datasets.indexed_dataset import IndexedDataset

tokenizer, texts, prefix, ds_file, output = sys.argv[1:]
documents = [Document(text, str(n)) for n, text in enumerate(json.loads(Path(texts).read_bytes()))]
options = {"tokenizer_name_or_path": tokenizer, "eos_token": "<s>"}
MegatronDocumentTokenizer(output, **options).run(iter(documents))
DocumentTokenizer(output, shuffle_documents=False, **options).run(iter(documents))

megatron = IndexedDataset(prefix)
width = int(Path(f"{ds_file}.metadata").read_text().split("\n")[0].split("|")[1])
length = Path(ds_file).stat().st_size // width - 1
whole = DatatroveFileDataset(ds_file, length, token_size=width, return_positions=True)[0]
found = {
    "megatron": [megatron[index].tolist() for index in range(len(megatron))],
    "ids": whole["input_ids"].tolist(),
    "positions": whole["positions"].tolist(),
}
print(json.dumps(found))
