"""The folder of token shards: its names, and what keeps the files of two jobs from mixing.

A job first creates a claim, which holds its id. Jobs with the same id write the same bytes, so they
may share a claim, and that is how one resumes. Each task leaves a checkpoint. The manifest is last.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import to_json

from evenlex import storage
from evenlex.counts.store import read_record
from evenlex.digests import check_format, digest
from evenlex.errors import UserError, listing
from evenlex.outputs import MANIFEST
from evenlex.outputs.publish import taken
from evenlex.shards.formats import FORMATS

WORK = ".tokenizing"  # removed when the job ends
CLAIM = f"{WORK}/claim"

_SUFFIXES = tuple(suffix for format in FORMATS.values() for suffix in format.suffixes)
_SHARD = re.compile(rf"[^/]+/tokens-\d+-\d+({'|'.join(map(re.escape, _SUFFIXES))})")
_CHECKPOINT = re.compile(rf"{re.escape(WORK)}/\w+\.receipt")
_UNFINISHED_WRITE = re.compile(r"[^/]+/\.[0-9a-f]{16}\.tmp")

type Records = list[dict[str, Any]]


def shard_name(language: str, task: int, part: int) -> str:
    """Without a suffix. A language comes from the data, so what paths give a meaning is escaped."""
    folder = re.sub(r'[%/\\.:*?"<>|#\[\]]', lambda found: f"%{ord(found[0]):02X}", language)
    return f"{folder}/tokens-{task:08}-{part:06}"


def checkpoint_name(inputs: Any) -> str:
    """`inputs` are all that decides a task's files and their names."""
    return f"{WORK}/{digest(inputs)}.receipt"


class Folder:
    def __init__(self, url: str, job: str) -> None:
        self._url, self._job, self._shown = url, job, storage.redact(url)

    def _read(self, name: str) -> bytes | None:
        return storage.read_if_there(storage.join(self._url, name))

    def _sizes(self) -> dict[str, int]:
        """By name, the files that lie directly in a subfolder."""
        files = storage.list_files(
            self._url, lambda name, is_folder: name.count("/") == 1 - is_folder
        )
        return {file.url.removeprefix(storage.join(self._url, "")): file.size for file in files}

    def _manifest(self) -> dict[str, Any] | None:
        if (content := self._read(MANIFEST)) is None:
            return None
        try:
            manifest = json.loads(content)
            check_format(manifest["format_version"], self._url)
            return {"id": manifest["id"], **manifest, "shards": manifest["shards"]}
        except json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError:
            raise UserError(
                f"{self._shown} has a {MANIFEST} that does not describe token shards. "
                "Choose another folder."
            ) from None

    def finished(self) -> dict[str, Any] | None:
        """The manifest, if this job is finished. Another job's is refused."""
        if (manifest := self._manifest()) is None:
            return None
        if manifest["id"] != self._job:
            raise taken(self._url, "holds shards of other text, options or another tokenizer")
        sizes = self._sizes()
        if damaged := _damaged(manifest["shards"], sizes):
            raise taken(self._url, f"has lost or changed {listing(damaged, 3)}")
        self._tidy(sizes)
        return manifest

    def claim(self, checkpoints: Sequence[str], overwrite: bool) -> dict[str, Records]:
        """Take the folder for this job, and return those of its tasks' checkpoints that still hold.

        Only `overwrite` removes the shards of another job. It keeps those that this job would write
        again, so that mending one input file does not undo the work on the others.
        """
        storage.check_writable(self._url)
        # Read in the reverse order of writing, so that a job at work is not taken for another.
        sizes, is_finished, claimant = self._sizes(), self._manifest(), self._read(CLAIM)
        shards = set(filter(_SHARD.fullmatch, sizes))
        if foreign := [n for n in sizes if n.endswith(_SUFFIXES) and n not in shards]:
            raise UserError(
                f"{self._shown} holds {listing(foreign, 3)}, which evenlex did not write and a "
                "reader would take for shards. Choose another folder."
            )
        done = self._intact([name for name in checkpoints if name in sizes], sizes)
        is_resumed = claimant == self._job.encode() and not (is_finished and overwrite)
        if not is_resumed and (shards or claimant or is_finished):
            if not overwrite:
                raise taken(self._url, "holds shards of another job, which is stopped or running")
            stale = {name for name in sizes if _CHECKPOINT.fullmatch(name)} - done.keys()
            shards -= {name for records in done.values() for r in records for name in r["files"]}
            for names in ({MANIFEST}, {CLAIM, *stale}, shards):
                storage.remove_files(self._url, names)
        try:
            storage.write_bytes(storage.join(self._url, CLAIM), self._job.encode(), exclusive=True)
        except FileExistsError, FileNotFoundError:
            raise taken(self._url, "is being written by another job") from None
        return done

    def _intact(self, checkpoints: list[str], sizes: dict[str, int]) -> dict[str, Records]:
        urls = [storage.join(self._url, name) for name in checkpoints]
        found = zip(checkpoints, storage.map_files(self._url, read_record, urls), strict=True)
        return {name: r["records"] for name, r in found if r and not _damaged(r["records"], sizes)}

    def release_if_empty(self) -> None:
        """After an error: a job that has written no shard need not be replaced with `overwrite`."""
        with suppress(UserError):
            self.check_claim()
            if not any(map(_SHARD.fullmatch, self._sizes())):
                storage.remove_files(self._url, [CLAIM])

    def check_claim(self) -> None:
        if self._read(CLAIM) != self._job.encode():
            raise UserError(
                f"Another job has taken over or finished {self._shown}. Run one job at a time."
            )

    def publish(self, manifest: dict[str, Any]) -> None:
        self.check_claim()
        sizes = self._sizes()
        if damaged := _damaged(manifest["shards"], sizes):
            raise UserError(
                f"{self._shown} has lost or changed {listing(damaged, 3)} during the job. "
                "The same command writes what is missing."
            )
        storage.write_bytes(storage.join(self._url, MANIFEST), to_json(manifest, indent=1))
        self._tidy(sizes)

    def _tidy(self, sizes: dict[str, int]) -> None:
        """Remove the checkpoints, and the temporary files of workers that were killed."""
        storage.remove_files(self._url, filter(_UNFINISHED_WRITE.fullmatch, sizes))
        storage.remove(storage.join(self._url, WORK))


def _damaged(records: Sequence[dict[str, Any]], sizes: dict[str, int]) -> list[str]:
    """The files that are missing or have another size."""
    return [name for r in records for name, size in r["files"].items() if sizes.get(name) != size]
