"""A corpus of `<language>.txt` files, written again in other shapes and formats."""

import gzip
import json
import shutil
import sysconfig
from functools import partial
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

FORMATS = ["parquet", "arrow", "txt", "txt.gz", "jsonl", "jsonl.zst"]
LINE, FILE_BYTES, FILES_PER_LANGUAGE, GROUP_BYTES = 100_000, 7_000, 10, 4_000_000


def unspaced(files, folder):
    """Without its spaces, in lines of 100,000 characters."""
    for file in files:
        text = "".join(file.read_text("utf-8").split())
        lines = (text[start : start + LINE] + "\n" for start in range(0, len(text), LINE))
        (folder / file.name).write_text("".join(lines), "utf-8")


def many_files(files, folder):
    """Cut into files of about 7 kB, of which every ten are a language."""
    lines = [line for file in files for line in file.read_bytes().splitlines(keepends=True)]
    count = sum(map(len, lines)) // FILE_BYTES
    for i in range(count):
        language = folder / f"l{i // FILES_PER_LANGUAGE:04}"
        language.mkdir(exist_ok=True)
        own = lines[i * len(lines) // count : (i + 1) * len(lines) // count]
        (language / f"{i}.txt").write_bytes(b"".join(own))


def code(files, folder):
    """In its place, as many bytes of the Python source in this environment."""
    nbytes = sum(file.stat().st_size for file in files)
    with open(folder / "python.txt", "w", encoding="utf-8") as out:
        for file in sorted(Path(sysconfig.get_path("purelib")).rglob("*.py")):
            if out.tell() < nbytes:
                out.write(file.read_text("utf-8", errors="ignore"))


def _write(source, target):
    text = source.read_bytes()
    table = pa.table({"text": pa.array(text.splitlines(keepends=True)).cast(pa.string())})
    rows = max(1, len(table) * GROUP_BYTES // len(text))
    if target.suffix == ".parquet":
        pq.write_table(table, target, row_group_size=rows)
    elif target.suffix == ".arrow":
        with pa.ipc.new_stream(target, table.schema) as stream:
            stream.write_table(table, rows)
    elif target.suffix == ".gz":
        target.write_bytes(gzip.compress(text, 1))
    else:
        with pa.output_stream(target) as out:  # compresses as the name says
            is_json = ".jsonl" in target.name
            out.write(pl.DataFrame(table).write_ndjson().encode() if is_json else text)


def in_format(kind, files, folder):
    for file in files:
        _write(file, folder / f"{file.stem}.{kind}")


def dataset(files, folder):
    """Parquet files with a card, as on the Hub."""
    in_format("parquet", files, folder)
    subsets = [{"config_name": file.stem, "data_files": f"{file.stem}.parquet"} for file in files]
    (folder / "README.md").write_text(f"---\nconfigs: {json.dumps(subsets)}\n---\n")


WRITERS = {"unspaced": unspaced, "files": many_files, "code": code, "dataset": dataset}
WRITERS |= {kind: partial(in_format, kind) for kind in FORMATS}


def written(name, files, folder):
    """The folder, filled if it does not exist yet."""
    if not folder.exists():
        draft = folder.with_name(f"{folder.name}.partial")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        WRITERS[name](files, draft)
        draft.rename(folder)
    return folder
