"""Time whole processes, and turn a corpus folder into text files that every trainer can read."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # peak resident memory
    stopped: bool = False  # it had not ended by then


def measure(command, patience=None, **options):
    """Run a command to its end, or for `patience` seconds. Its output is shown only if it fails."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        options = {"stdout": log, "stderr": log, **options}
        process = subprocess.Popen([str(part) for part in command], **options)
        alarm = threading.Timer(patience, os.kill, (process.pid, signal.SIGKILL))
        alarm.daemon = True
        alarm.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        alarm.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        stopped = bool(process.returncode and patience and seconds >= patience)
        if process.returncode and not stopped:
            log.seek(0)
            raise RuntimeError(f"{command[:4]} failed:\n{log.read().decode()[-2000:]}")
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e9, stopped)


def text_files(corpus: Path, folder: Path) -> list[Path]:
    """The corpus's own text files, or `<language>.txt` written once from its parquet files."""
    if own := sorted(corpus.glob("*.txt")):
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
