"""Reading a finished run. Its manifest is written last and holds the other files' checksums."""

import json
import os
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tokenizers import Tokenizer

from evenlex import storage
from evenlex.digests import check_format, checksum
from evenlex.errors import UserError
from evenlex.model import saved_model, tokens_by_id
from evenlex.outputs.replacing import OLD
from evenlex.process import library_call
from evenlex.text import TextRules
from evenlex.text.pretrained import (
    MERGES,
    TOKENIZER,
    TRANSFORMERS_CONFIG,
    VOCABULARY,
    read_tokenizer,
)

if TYPE_CHECKING:
    import polars as pl  # an export does without it

MANIFEST = "manifest.json"
METRICS = "metrics.json"
REPORT = "report.html"


@dataclass(frozen=True)
class Run:
    """A finished run. Its files were read and checked together, so they belong to one run."""

    url: str
    manifest: dict[str, Any] = field(repr=False)
    files: dict[str, bytes] = field(repr=False)

    @library_call()
    def _repr_html_(self) -> str:
        from evenlex.report.page import run_summary

        return run_summary(self)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer.from_buffer(self.files[TOKENIZER])

    def to_transformers(self) -> Any:
        """The run's tokenizer as `AutoTokenizer` loads it. Unlike that, this works at any URL."""
        try:
            from transformers import AutoTokenizer
        except ImportError:
            raise UserError("This needs transformers. Run: pip install transformers") from None
        with tempfile.TemporaryDirectory() as folder:
            for name in (TOKENIZER, TRANSFORMERS_CONFIG):
                storage.write_bytes(storage.join(folder, name), self.files[name])
            return AutoTokenizer.from_pretrained(folder)

    @cached_property
    def metrics(self) -> dict[str, Any] | None:
        """The figures of metrics.json; None unless the config had `evaluate` or `dev`."""
        return json.loads(self.files[METRICS]) if METRICS in self.files else None

    @cached_property
    def merges(self) -> pl.DataFrame | None:
        """A row for each merge, in rank order; None for a model that has no merges."""
        import polars as pl

        return pl.read_parquet(self.files[MERGES]) if MERGES in self.files else None

    @cached_property
    def vocabulary(self) -> pl.DataFrame:
        """A row for each token. In a run without the file, `language` and `uses` are null."""
        import polars as pl

        from evenlex.model.vocabulary import COLUMNS, token_table  # which loads kernels

        if VOCABULARY in self.files:
            return pl.read_parquet(self.files[VOCABULARY])
        rules, tokens = TextRules.from_tokenizer(self.tokenizer), tokens_by_id(self.tokenizer)
        rows = token_table(
            tokens, rules.special_tokens, rules.maps_bytes, saved_model(self.tokenizer)
        )
        return rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in COLUMNS.items())

    @cached_property
    def counts(self) -> pl.DataFrame:
        """The corpus as `language`, `word` and `count`, before weights and thinning."""
        from evenlex.counts.store import read_frame  # which loads kernels

        location = self.manifest["config"]["counts"] or storage.join(self.url, "counts")
        return read_frame([storage.join(location, t["name"]) for t in self.manifest["tables"]])


def read_manifest(url: str) -> dict[str, Any] | None:
    """The manifest of the run at `url`, or None if there is no such file."""
    place = storage.join(url, MANIFEST)
    try:
        manifest = json.loads(storage.read_bytes(place))
        check_format(manifest["format_version"], place)
        return {"id": manifest["id"], "checksums": manifest["checksums"], **manifest}
    except FileNotFoundError:
        return None
    except json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError:
        raise UserError(
            f"{storage.redact(place)} is damaged, or is not the manifest of an evenlex run. "
            "Check the path, or train again with --overwrite."
        ) from None


def _intact_files(url: str, manifest: dict[str, Any]) -> dict[str, bytes]:
    """The files that match their checksums, read in place or from a replacement's `OLD` copies."""
    files = {}
    for name, expected in manifest["checksums"].items():
        for place in (storage.join(url, name), storage.join(url, OLD, expected)):
            if (data := storage.read_if_there(place)) is not None and checksum(data) == expected:
                files[name] = data
                break
    return files


def open_run(url: str | os.PathLike[str]) -> Run:
    """Read the finished run at a path or URL, and check its files against their checksums."""
    url = storage.absolute(os.fspath(url))
    previous = None
    while (manifest := read_manifest(url)) is not None:
        files = _intact_files(url, manifest)
        if not (damaged := sorted(manifest["checksums"].keys() - files.keys())):
            return Run(url, manifest, files)
        if manifest == previous:  # otherwise the run was replaced while it was being read
            raise UserError(
                f"{storage.redact(storage.join(url, damaged[0]))} is missing, or does not match "
                f"its checksum in {MANIFEST}. Restore it, or train again with --overwrite."
            )
        previous = manifest
    raise UserError(
        f"There is no finished run at {storage.redact(url)}: it has no {MANIFEST}. "
        "Check the path, or finish the run with `evenlex train`."
    )


def load_tokenizer(name: str | os.PathLike[str]) -> Tokenizer:
    """The tokenizer of a run, whose files are checked; or of a folder, file, URL or Hub name."""
    name = os.fspath(name)
    is_a_run = not name.endswith(".json") and is_run(name)
    return open_run(name).tokenizer if is_a_run else read_tokenizer(name)


def is_run(url: str) -> bool:
    return b'"checksums"' in (storage.read_if_there(storage.join(url, MANIFEST)) or b"")
