"""Telling what evenlex wrote from text, where an output or `counts` lies in a corpus's folder.

Names decide, so that the outputs of other runs, and of runs that were stopped, are known too.
"""

import re
from collections.abc import Collection

_TABLE_FILE = re.compile(
    r"(.*/)?[\w-]{1,40}-[0-9a-f]{32}/"
    r"(table\.json|[0-9a-f]{32,64}\.(parquet|partial)|[0-9a-f]{32}-\d+-\d+\.receipt)",
    re.DOTALL,
)
_SHIPPED_FILE = re.compile(r"(.*/)?shipped-[0-9a-f]{32}/.+", re.DOTALL)  # by `evenlex submit`
_OF_A_RUN = (
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja"),
    *("manifest.json", "merges.parquet", "vocabulary.parquet", "metrics.json", "report.html"),
)
_OF_AN_EXPORT = ("vocab.json", "merges.txt", "vocab.txt", "tokenizer.tiktoken", "tiktoken.json")
# A file whose presence shows what a folder is, and the files there that are then not text.
_BESIDE = {
    ".writing": _OF_A_RUN,
    "tokenizer.json": _OF_A_RUN + _OF_AN_EXPORT,
    "tokenizer_config.json": _OF_A_RUN + _OF_AN_EXPORT,
    "vocab.json": ("vocab.json", "merges.txt"),
    "tokenizer.tiktoken": ("tokenizer.tiktoken", "tiktoken.json"),
    "sweep.json": ("sweep.json", "sweep.html"),
}


def is_table_file(url: str) -> bool:
    return bool(_TABLE_FILE.fullmatch(url))


def is_output(name: str, listed: Collection[str]) -> bool:
    """Whether a file is part of a run, an export or a sweep. Names are relative to one folder."""
    folder, slash, base = name.rpartition("/")
    return bool(_SHIPPED_FILE.fullmatch(name)) or any(
        base in names and f"{folder}{slash}{mark}" in listed for mark, names in _BESIDE.items()
    )
