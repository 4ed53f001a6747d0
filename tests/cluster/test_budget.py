"""Very long lines under `trainer.memory`, and memory that the system refuses."""

import re
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import evenlex
from cluster.corpora import saved, settings, write_corpus
from evenlex import UserError
from internals import CountTask, Encoder, encoding_usage, imports, word_table

MEASURED = """
import atexit
from evenlex.cli import main
atexit.register(lambda: print(open("/proc/self/status").read()))
main()
"""


def with_line(root, line, memory, **changes):
    write_corpus(root / "corpus", [("eng", 1), ("rus", 1)])
    (root / "corpus/eng/long.txt").write_text(line)
    trainer = {"vocab_size": 300, "memory": memory}
    return settings(root, trainer=trainer, evaluate=f"{root}/corpus/{{language}}/0.txt") | changes


def run(config, folder, *arguments, script=MEASURED):
    command = [sys.executable, "-c", script, "train", saved(config, folder), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=250)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def peak(done):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", done.stdout)[1])


def test_a_refusal_names_the_file_and_a_budget_that_takes_it(tmp_path):
    config = with_line(tmp_path, "a " * 1_500_000, "480MB", evaluate=None)
    with pytest.raises(UserError, match=r"long\.txt.* 3\.0 MB long.*limit is 2\.5 MB") as refusal:
        evenlex.train(config)
    [advice] = re.findall(r"set (trainer\.memory=\w+)", str(refusal.value))
    counts = evenlex.train(config, [advice]).counts
    assert counts.filter(word="a", language="eng")["count"].item() >= 1_500_000


def test_a_long_test_line_is_refused(tmp_path):
    (tmp_path / "test.txt").write_text("a" * 1_000_001)
    with pytest.raises(UserError, match=r"test\.txt.*longer than 1\.0 MB"):
        evenlex.train(with_line(tmp_path, "a", "1GB", evaluate=f"{tmp_path}/test.txt"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("unit", "size", "megabytes", "status"),
    [
        ("a", 10**8, 610, 2),
        ("a", 10**8, 3000, 2),
        ("a", 18 * 10**6, 1000, 0),
        ("A.", 18 * 10**6, 1000, 0),
    ],
)
def test_a_long_line_stays_within_the_budget(tmp_path, unit, size, megabytes, status):
    config = with_line(tmp_path, unit * (size // len(unit)), f"{megabytes}MB")
    if not status:  # one for each worker
        (tmp_path / "corpus/rus/long.txt").write_text(unit * (size // len(unit)))
    done = run(config, tmp_path)
    assert done.returncode == status and peak(done) < megabytes * 10**6
    assert ("long.txt" in done.stderr) == bool(status)


def test_the_report_encodes_huge_words_in_parts_of_whole_characters(tmp_path, monkeypatch):
    write_corpus(tmp_path / "corpus", [("rus", 1)])
    tokenizer = evenlex.train(settings(tmp_path)).tokenizer
    monkeypatch.setattr(encoding_usage, "LONGEST_WORD", 5)
    monkeypatch.setattr(encoding_usage, "BYTES_AT_ONCE", 3)
    table = word_table(pa.array(["он", "оеаинтс", "т"], pa.large_string()), np.array([2, 3, 5]))
    uses = encoding_usage.word_uses(Encoder(tokenizer), table)
    ids = tokenizer.encode("он " * 2 + "ое аин тс " * 3 + "т " * 5).ids
    assert np.repeat(range(len(uses)), uses).tolist() == sorted(ids)


def test_a_memory_error_names_the_setting(tmp_path, expected, monkeypatch):
    greedy = imports("CountTask") + "CountTask.run = lambda *_: bytes(2**60)"
    done = run(settings(tmp_path), tmp_path, script=greedy + MEASURED)
    assert done.returncode == 2 and "set `trainer.memory`" in done.stderr
    monkeypatch.setattr(CountTask, "run", lambda *_: np.empty(2**58))
    with pytest.raises(MemoryError, match=r"set `trainer\.memory`") as caught:
        evenlex.train(settings(tmp_path))
    assert isinstance(caught.value, UserError)
