"""Small seeded corpora, their counts by the slow and obvious way, and runs as processes."""

import os
import random
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import polars as pl
import yaml
from tokenizers.pre_tokenizers import Whitespace

import evenlex
from internals import Job, load_config
from places import files_under, read_file, write_file

LETTERS = {"ell": "αβγδεζηθικλμνξοπ", "eng": "etaoinshrdlucmfw", "rus": "оеаинтсрвлкмдпуя"}
MODEL_FILES = ("tokenizer.json", "tokenizer_config.json", "merges.parquet", "vocabulary.parquet")


def sentences(language, count, seed=0):
    """Words of a few letters recur, and longer ones are mostly unique."""
    rng, letters = random.Random(f"{language}{seed}"), LETTERS[language]
    weights = [1 / rank for rank in range(1, len(letters) + 1)]
    return [
        " ".join("".join(rng.choices(letters, weights, k=rng.randint(1, 7))) for _ in range(12))
        for _ in range(count)
    ]


def write_corpus(root, files=(("ell", 1), ("eng", 8), ("rus", 2)), lines=100):
    """Writes `<root>/<language>/<n>.txt`, and returns the counts of their words."""
    expected = {}
    for language, count in files:
        for index in range(count):
            text = "\n".join(sentences(language, lines, index)) + "\n"
            write_file(f"{root}/{language}/{index}.txt", text.encode())
            words = (word for word, _ in Whitespace().pre_tokenize_str(text))
            expected.setdefault(language, Counter()).update(words)
    return expected


def settings(root, output="run", **changes):
    """A config for the corpus in `<root>/corpus`."""
    return {
        "output": f"{root}/{output}",
        "engine": "local",
        "workers": 2,
        "corpus": [{"path": f"{root}/corpus/{{language}}/*.txt"}],
        "tokenizer": {"preset": "whitespace"},
        "trainer": {"type": "bpe", "vocab_size": 300},
    } | changes


def load(config):
    job = Job(load_config(config))
    with job.runtime:
        return job.corpus.load(job.algorithm.footprint)


def as_counter(table):
    counter = Counter(dict(zip(*table.select(["word", "count"]).to_pydict().values(), strict=True)))
    assert len(counter) == len(table), "a word is listed twice"
    return counter


def stored_counts(config):
    """What `evenlex.count` stores, read as any program would."""
    found, counts = evenlex.count(config), {}
    for table in found["tables"]:
        folder = f"{found['location']}/{table['name']}"
        for name in (name for name in files_under(folder) if name.endswith(".parquet")):
            for language, word, count in pl.read_parquet(read_file(f"{folder}/{name}")).rows():
                assert word not in counts.setdefault(language, Counter()), "it is listed twice"
                counts[language][word] = count
    return counts


def loaded_counts(config):
    """What the trainer is given: the stored counts, weighted, summed and thinned."""
    return {language: as_counter(table) for language, table in load(config).tables.items()}


def run_counts(run):
    counts = {}
    for language, word, count in run.counts.select("language", "word", "count").iter_rows():
        counts.setdefault(language, Counter())[word] = count
    return counts


def model_files(run):
    return {name: run.files[name] for name in MODEL_FILES}


def leftovers(counts):
    """Files among the tables that are not part of a finished one."""
    return [name for name in files_under(counts) if not name.endswith((".parquet", "/table.json"))]


def start(*arguments, env=(), **options):
    return subprocess.Popen(
        [sys.executable, "-m", "evenlex", *map(str, arguments)],
        env=os.environ | dict(env),
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        **options,
    )


def finish(process, status=0):
    """`(stdout, stderr)` of a process that must end with this status, and without a traceback."""
    try:
        out, err = process.communicate(timeout=200)
    finally:
        process.kill()
    assert process.returncode == status and "Traceback" not in err, err
    return out, err


def saved(config, folder):
    path = Path(folder, f"config-{os.urandom(4).hex()}.yaml")
    path.write_text(yaml.safe_dump(config))
    return path


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def assert_same(url, reference, expected):
    """The run is the reference, no count is lost or doubled, and no intermediate file is left."""
    run = evenlex.open_run(url)
    assert model_files(run) == reference and run_counts(run) == expected
    assert not leftovers(f"{url}/counts")
    return run


def trap(s3_server, method, part, action, then_refuse=False):
    """Hold the first such request until `action` returns. The event is set when it arrives."""
    reached, first = threading.Event(), threading.Lock()

    def spring(its_method, path):
        if its_method != method or not re.search(part, path) or not first.acquire(blocking=False):
            return False
        reached.set()
        action()
        return then_refuse

    s3_server.refuse = spring
    return reached
