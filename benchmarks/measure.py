"""Time whole processes, and turn a corpus folder into text files that every trainer can read."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # peak resident memory

    def __str__(self):
        return f"{self.seconds:.{1 if self.seconds > 10 else 2}f} s, {self.gigabytes:.2f} GB"


def measure(command, **options):
    """Run a command to its end. Its output is shown only if it fails."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        options = {"stdout": log, "stderr": log, **options}
        process = subprocess.Popen([str(part) for part in command], **options)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"{command[:4]} failed:\n{log.read().decode()[-2000:]}")
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e9)


def text_files(corpus: Path, folder: Path) -> list[Path]:
    """The corpus's own text files, or `<language>.txt` written once from its parquet files."""
    if own := sorted(corpus.glob("*.txt")) or sorted(corpus.glob("*/*.txt")):
        return own
    if not folder.exists():
        import pyarrow.parquet as pq

        partial = folder.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        for language in sorted(path for path in corpus.iterdir() if path.is_dir()):
            with open(partial / f"{language.name}.txt", "w", encoding="utf-8") as out:
                for file in sorted(language.glob("*.parquet")):
                    for batch in pq.ParquetFile(file).iter_batches(1000, columns=["text"]):
                        for text in batch["text"].drop_null().to_pylist():
                            out.write(text.replace("\r\n", "\n").replace("\r", "\n") + "\n")
        partial.rename(folder)
    return sorted(folder.glob("*.txt"))
