"""One corpus in a work folder, and the programs that can be timed on it."""

import json
import math
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path

import corpora
from evenlex import storage
from evenlex.cache import cache_folder
from measure import Cost, measure, text_files

HERE = Path(__file__).absolute().parent
EVENLEX = [sys.executable, "-m", "evenlex"]
CALL = "import evenlex, sys; getattr(evenlex, sys.argv[1])(sys.argv[2], sys.argv[3:])"
FROM_PYTHON = [sys.executable, "-c", CALL]  # takes `train` and `count` as the command does
TOKENIZE = "import evenlex, sys; evenlex.tokenize(sys.argv[2], sys.argv[1], sys.argv[3:])"
YTTM = "from youtokentome.yttm_cli import main; main()"
MOST_UNIGRAMS = 32_000
RUNS = 3


def last_compilation():
    return max((folder.stat().st_mtime_ns for folder in cache_folder("").iterdir()), default=0)


class Bench:
    def __init__(self, job):
        self.job, self.work = job, job.work.absolute() / job.name
        self.work.mkdir(parents=True, exist_ok=True)
        self.files = text_files(job.corpus.absolute(), self.work / "text")
        self.nbytes = sum(file.stat().st_size for file in self.files)
        self.pattern = self.files[0].with_name("{language}.txt")
        self.dev = job.dev.absolute() / "{language}.txt"
        self.unigrams = min(job.vocab_size, MOST_UNIGRAMS)
        self.output, self.config = self.work / "evenlex", self.work / "config.json"
        settings = {
            "output": str(self.output),
            "corpus": str(self.pattern),
            "tokenizer": {"preset": "gpt2"},
            "trainer": {"vocab_size": job.vocab_size},
        }
        self.config.write_text(json.dumps(settings))
        self._recorded = self.work / "peers.json"
        reuse = job.reuse and self._recorded.exists()
        self._peers = json.loads(self._recorded.read_text()) if reuse else {}
        self.tools = {"evenlex": EVENLEX, "youtokentome": [job.peers.absolute(), "-c", YTTM]}
        self.run = cache(self._run)  # many rows stand beside the same run of ours
        self.tokenize = cache(self._tokenize)

    def median(self, once, long=None):
        """Of three runs, or the faster of fewer if those take long. One that compiles is void."""
        costs, long = [], long or self.job.repeat_for
        while len(costs) < RUNS and sum(cost.seconds for cost in costs) < long:
            before, cost = last_compilation(), once()
            costs += [cost] * (last_compilation() == before)
        return sorted(costs)[(len(costs) - 1) // 2]

    def timed(self, command, output=None, long=None, **options):
        def afresh():
            shutil.rmtree(output or self.output, ignore_errors=True)
            (output or self.output).mkdir()
            return measure(command, **options)

        return self.median(afresh, long)

    def _run(self, verb, *overrides, python=False, one_core=False):
        """A command that takes the config, or the function of the same name."""
        program = ["taskset", "--cpu-list", "0"] * one_core + (FROM_PYTHON if python else EVENLEX)
        is_plain = not overrides and not one_core  # many rows stand beside these
        return self.timed([*program, verb, self.config, *overrides], long=is_plain and math.inf)

    def first_run(self, python):
        shutil.rmtree(self.output, ignore_errors=True)
        empty = os.environ | {"EVENLEX_CACHE": str(self.output / "cache")}
        return measure([*(FROM_PYTHON if python else EVENLEX), "train", self.config], env=empty)

    def remembered(self, name, time):
        """A peer's cost, which `--reuse` takes from an earlier measurement."""
        if name not in self._peers:
            self._peers[name] = time()
            self._recorded.write_text(json.dumps(self._peers, indent=1))
        return Cost(*self._peers[name])

    def program(self, name, python=sys.executable, files=None, patience=None):
        """One of `programs.py`."""
        size, output = self.unigrams if "unigram" in name else self.job.vocab_size, self.work / name
        arguments = [name, output, size, *(files or self.files), "--dev", self.job.dev]
        return self.timed([python, HERE / "programs.py", *arguments], output, patience=patience)

    def peer(self, name, shape=None):
        def time():
            files = shape and sorted(self.shape(shape).rglob("*.txt"))
            return self.program(name, self.job.peers, files, self.job.patience)

        return self.remembered(f"{name}, {shape}" if shape else name, time)

    def compare(self, peer):
        """Our latest output with that of one of `tokenizers`' trainers."""
        files = [folder / "tokenizer.json" for folder in (self.output, self.work / peer)]
        if not all(file.exists() for file in files):
            return ""
        ours, theirs = (json.loads(file.read_text())["model"] for file in files)
        is_same = all(ours[key] == theirs[key] for key in ("vocab", "merges"))
        return "same ids and merges" if is_same else "DIFFERENT RESULT"

    def shape(self, name):
        """The folder of the corpus in one of the shapes or formats of `corpora.py`."""
        return corpora.written(name, self.files, self.work / "corpora" / name)

    def uploaded(self, name):
        url = storage.join(self.job.bucket, f"{self.job.name}/{name}")
        for file in self.shape(name).iterdir():
            if not storage.exists(storage.join(url, file.name)):
                storage.write_bytes(storage.join(url, file.name), file.read_bytes())
        return url

    def reading(self, folder):
        """The seconds in which pyarrow alone reads these files."""
        command = [sys.executable, HERE / "floors.py", folder]
        return self.median(lambda: Cost(float(subprocess.check_output(command)), 0))

    @cached_property
    def kept(self):
        """A finished run."""
        measure([*EVENLEX, "train", self.config, f"output={self.work / 'kept'}", "--overwrite"])
        return self.work / "kept"

    @cached_property
    def kept_unigram(self):
        output, size = self.work / "kept-unigram", f"trainer.vocab_size={self.unigrams}"
        settings = [f"output={output}", "tokenizer.preset=metaspace", "trainer.type=unigram", size]
        measure([*EVENLEX, "train", self.config, *settings, "--overwrite"])
        return output

    @cached_property
    def shard_config(self):
        """A trained config for `tokenize`, whose documents are the rows of parquet files."""
        settings = {
            "output": str(self.work / "o200k"),
            "corpus": f"{self.linked(1)}/{{language}}/*.parquet",
            "tokenizer": {"preset": "o200k", "normalizer": {"type": "NFC"}},
            "trainer": {"vocab_size": self.job.vocab_size, "special_tokens": ["<|endoftext|>"]},
        }
        (config := self.work / "tokenize.json").write_text(json.dumps(settings))
        measure([*EVENLEX, "train", config, "--overwrite"])
        return config

    def linked(self, copies):
        """A folder with so many links to each parquet file, as `<language>/*.parquet`."""
        folder = self.work / "corpora" / f"linked-{copies}"
        own = {file: file.parent.name for file in self.job.corpus.absolute().glob("*/*.parquet")}
        for file, language in (own or {f: f.stem for f in self.shape("parquet").iterdir()}).items():
            (folder / language).mkdir(parents=True, exist_ok=True)
            for link in (folder / language / f"{n}-{file.name}" for n in range(copies)):
                link.unlink(missing_ok=True)
                link.symlink_to(file)
        return folder

    def _tokenize(self, python, copies=1):
        corpus = f"corpus={self.linked(copies)}/{{language}}/*.parquet"
        program = [sys.executable, "-c", TOKENIZE] if python else [*EVENLEX, "tokenize", "--to"]
        cost = self.timed([*program, self.output, self.shard_config, corpus])
        shutil.rmtree(self.output)
        return cost

    def shard_peer(self, name):
        """One of `token_shards.py`."""
        tokenizer, output = (
            self.shard_config.with_name("o200k") / "tokenizer.json",
            self.work / name,
        )
        script = [self.job.peers, HERE / "token_shards.py"]
        command = [*script, name, tokenizer, self.linked(1), output]
        if name == "gigatoken":
            return self.median(lambda: Cost(float(subprocess.check_output(command)), 0))
        return self.timed(command, output)

    @cached_property
    def joined(self):
        """All the text in one file, as YouTokenToMe's commands take it."""
        with (self.work / "joined.txt").open("wb") as out:
            for file in self.files:
                out.write(file.read_bytes())
        return self.work / "joined.txt"

    def model(self, tool):
        return self.work / f"{tool}-bpe" / "model"

    def train_model(self, tool):
        model, size = self.model(tool), self.job.vocab_size
        flags = ["--data", self.joined, "--model", model, "--vocab_size", size]
        return self.timed([*self.tools[tool], "bpe", *flags], model.parent)

    def trained_model(self, tool):
        if not self.model(tool).exists():
            self.train_model(tool)
        return self.model(tool)

    def pipe(self, tool, work):
        """`encode` to `id` or `subword`, or `decode`, which reads what the first has written."""
        ids = self.work / f"{tool}-ids.txt"
        if work == "decode" and not ids.exists():
            self.pipe(tool, "id")
        verb = ["decode"] if work == "decode" else ["encode", "--output_type", work]
        command = [*self.tools[tool], *verb, "--model", self.trained_model(tool)]
        source, target = ids if work == "decode" else self.joined, ids if work == "id" else None

        def once():
            with open(source, "rb") as stdin, open(target or os.devnull, "wb") as stdout:
                return measure(command, stdin=stdin, stdout=stdout)

        return self.median(once)

    def method(self, tool, work):
        """The time inside a method of the `BPE` class, from `methods.py`."""
        script = [self.tools[tool][0], HERE / "methods.py"]
        command = [*script, tool, work, self.trained_model(tool), self.joined]
        return self.median(lambda: Cost(float(subprocess.check_output(command)), 0))

    @contextmanager
    def cluster(self):
        """A running Ray cluster on this machine, which runs find by its address."""
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        import ray

        with ray.init(address="local", include_dashboard=False, logging_level="ERROR") as started:
            os.environ["RAY_ADDRESS"] = started.address_info["gcs_address"]
            try:
                yield
            finally:
                del os.environ["RAY_ADDRESS"]
