"""Time training, and the commands around it, as whole processes beside their peers.

    train.py CORPUS --peers PYTHON [--dev FOLDER] [--vocab-size N] [--only ROW...]

CORPUS holds `<language>.txt`, `<language>/*.txt` or `<language>/*.parquet`; all read it as text.
PYTHON has the peers installed (`make peers`). Rows that need `--dev` are skipped without it.
Outputs are always fresh and kernels compiled. Quick jobs run three times, and give their median.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from measure import Cost, measure, text_files

EVENLEX = [sys.executable, "-m", "evenlex"]
FROM_PYTHON = [
    sys.executable,
    "-c",
    "import evenlex, sys; evenlex.train(sys.argv[2], sys.argv[3:])",
]
BPE_PEERS = ["gigabpe", "sentencepiece", "youtokentome", "rustbpe", "tokenizers"]
PRESETS = "o200k cl100k llama3 qwen2 tekken deepseek3 whitespace bert metaspace".split()  # noqa: SIM905
NORMALIZERS = ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents"]
SECONDS_FOR_ONE_RUN = 20  # a job that takes longer is not repeated


class Benchmark:
    def __init__(self, job):
        self.job, self.work = job, job.work.absolute()
        self.files = text_files(job.corpus.absolute(), self.work / "text")
        first = self.files[0]
        is_nested = first.parent.parent == job.corpus.absolute()
        self.pattern = first.parents[is_nested] / (
            "{language}/*.txt" if is_nested else "{language}.txt"
        )
        self.config, self.kept = self.work / "config.json", self.work / "kept"
        self.results = self.work / "results.json"
        reuse = job.reuse and self.results.exists()
        self.costs = json.loads(self.results.read_text()) if reuse else {}
        self.work.mkdir(parents=True, exist_ok=True)
        settings = {
            "output": str(self.work / "evenlex"),
            "corpus": [{"path": str(self.pattern)}],
            "tokenizer": {"preset": "gpt2"},
            "trainer": {"vocab_size": job.vocab_size},
        }
        self.config.write_text(json.dumps(settings))

    def median(self, command, output):
        """The first of several runs is discarded: it compiles kernels and fills the page cache."""
        costs = []
        while len(costs) <= self.job.repeat and (
            not costs or costs[-1].seconds < SECONDS_FOR_ONE_RUN
        ):
            shutil.rmtree(output, ignore_errors=True)
            output.mkdir()
            costs.append(measure(command))
        costs = sorted(costs[1:] or costs)
        return costs[len(costs) // 2]

    def peer(self, name, python=None):
        key, output = f"{name} {self.job.vocab_size}", self.work / name
        if key not in self.costs or python:
            script = [python or self.job.peers, Path(__file__).with_name("peers.py")]
            dev = ["--dev", self.job.dev] if self.job.dev else []
            command = [*script, name, output, self.job.vocab_size, *self.files, *dev]
            self.record(name, self.median(command, output))
        return Cost(*self.costs[key])

    def record(self, name, cost):
        self.costs[f"{name} {self.job.vocab_size}"] = cost
        self.results.write_text(json.dumps(self.costs, indent=1))

    def evenlex(self, *arguments, program=EVENLEX):
        return self.median([*program, *arguments], self.work / "evenlex")

    def train(self, *overrides, program=EVENLEX):
        return self.evenlex("train", self.config, *overrides, program=program)

    def keep_a_run(self):
        measure([*EVENLEX, "train", self.config, f"output={self.kept}", "--overwrite"])
        return f"counts={self.kept / 'counts'}"

    def is_identical(self, peer):
        ours, theirs = (
            json.loads((self.work / name / "tokenizer.json").read_text())["model"]
            for name in ("evenlex", peer)
        )
        return (ours["vocab"], ours["merges"]) == (theirs["vocab"], theirs["merges"])


def row(work, ours, other="", theirs=None, remark=""):
    ratio = f"{theirs.seconds / ours.seconds:.1f}x" if theirs else ""
    print(f"| {work} | {ours} | {other} | {theirs or ''} | {ratio}{remark} |", flush=True)


def beside_reference(bench, work, ours, peer):
    theirs = bench.peer(peer)
    same = ", same ids and merges" if bench.is_identical(peer) else ", DIFFERENT RESULT"
    row(work, ours, "tokenizers", theirs, same)


def bpe(bench):
    ours = bench.train()
    bench.record("evenlex", ours)
    for peer in bench.job.bpe_peers:
        if peer == "tokenizers":
            beside_reference(bench, "BPE", ours, peer)
        else:
            row("BPE", ours, peer, bench.peer(peer))


def default(bench):
    ours = bench.train("tokenizer={preset: o200k, normalizer: {type: NFC}}")
    row("BPE, `o200k` and NFC", ours, "gigabpe", bench.peer("gigabpe"))


def python(bench):
    row(
        "BPE by `evenlex.train`", bench.train(program=FROM_PYTHON), "gigabpe", bench.peer("gigabpe")
    )


def iterator(bench):
    ours = bench.peer("evenlex_iterator", sys.executable)
    row("`BpeTrainer` from an iterator", ours, "tokenizers", bench.peer("tokenizers_iterator"))


def parity(bench):
    settings = "trainer.type=parity_bpe", f"trainer.dev={bench.job.dev}/{{language}}.txt"
    ours = bench.train(*settings, "trainer.variant=base")
    beside_reference(bench, "Parity, `base`", ours, "tokenizers_parity")
    row("Parity, `window`", bench.train(*settings, "trainer.variant=window"), "our `base`", ours)
    row("Parity, `balanced`", bench.train(*settings), "our `base`", ours)


def wordpiece(bench):
    ours = bench.train("trainer.type=wordpiece", "tokenizer.preset=bert")
    row("WordPiece", ours, "tokenizers", bench.peer("tokenizers_wordpiece"))


def wordlevel(bench):
    ours = bench.train("trainer.type=wordlevel", "tokenizer.preset=whitespace")
    row("WordLevel", ours, "tokenizers", bench.peer("tokenizers_wordlevel"))


def unigram(bench):
    ours = bench.train("trainer.type=unigram", "tokenizer.preset=metaspace")
    row("Unigram", ours, "sentencepiece", bench.peer("sentencepiece_unigram"))


def rules(bench):
    gpt2 = bench.train()
    for preset in PRESETS:
        row(f"BPE, `{preset}`", bench.train(f"tokenizer.preset={preset}"), "our `gpt2`", gpt2)
    for name in NORMALIZERS:
        row(f"BPE, {name}", bench.train(f"tokenizer.normalizer.type={name}"), "our `gpt2`", gpt2)


def reuse(bench):
    counts, whole = bench.keep_a_run(), bench.train()
    row("BPE from stored counts", bench.train(counts), "our whole run", whole)
    more = f"trainer={{extend: {bench.kept}, num_merges: {bench.job.vocab_size // 4}}}"
    row("`extend` by a quarter", bench.train(counts, more, "tokenizer={}"), "our whole run", whole)
    sizes = ",".join(str(bench.job.vocab_size * share // 4) for share in (2, 3, 4))
    sweep = bench.evenlex(
        "sweep",
        bench.config,
        f"trainer.vocab_size={sizes}",
        f"evaluate={bench.job.dev}/{{language}}.txt",
    )
    row("`sweep` of three sizes, with reports", sweep, "our whole run", whole)


def commands(bench):
    bench.keep_a_run()
    whole, dev = bench.train(), f"{bench.job.dev}/{{language}}.txt"
    row("BPE with `report.html`", bench.train(f"evaluate={dev}"), "our whole run", whole)
    check = bench.evenlex("check", bench.config, "trainer.type=parity_bpe", f"trainer.dev={dev}")
    row("`check`", check, "our whole run", whole)
    ours = bench.evenlex("evaluate", bench.kept, "--text", bench.pattern, "--json")
    row("`evaluate` of the corpus", ours, "tokenizers", bench.peer("tokenizers_encode"))
    to = bench.work / "evenlex"
    export = bench.evenlex("export", bench.kept, "--format", "tiktoken", "--to", to)
    row("`export` to tiktoken", export)


def resources(bench):
    whole = bench.train()
    one_core = bench.train(program=["taskset", "--cpu-list", "0", *EVENLEX])
    row("BPE on all cores", whole, "one core", one_core)
    count = "count", bench.config
    one_core = bench.evenlex(*count, program=["taskset", "--cpu-list", "0", *EVENLEX])
    row("`count` on all cores", bench.evenlex(*count), "one core", one_core)
    row("BPE with `memory: 1GB`", bench.train("trainer.memory=1GB"), "our whole run", whole)


def start(bench):
    row("`--help`", bench.evenlex("--help"))
    quickstart = "train", "configs/quickstart.yaml", f"output={bench.work / 'evenlex'}"
    row("Quickstart", bench.evenlex(*quickstart))
    warm = bench.train()
    with tempfile.TemporaryDirectory() as empty:
        command = [*EVENLEX, "train", bench.config, f"output={empty}/run"]
        cold = measure(command, env={**os.environ, "EVENLEX_CACHE": empty})
    row("BPE, first run ever", cold, "our whole run", warm)


ROWS = [bpe, default, python, iterator, parity, wordpiece, wordlevel, unigram, rules]
ROWS += [reuse, commands, resources, start]
NEED_DEV = [parity, reuse, commands]


def main():
    names = [rows.__name__ for rows in ROWS]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--peers", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--dev", type=Path, metavar="FOLDER", help="of <language>.txt")
    parser.add_argument("--vocab-size", type=int, default=64_000)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--bpe-peers", nargs="+", choices=BPE_PEERS, default=BPE_PEERS)
    parser.add_argument("--repeat", type=int, default=3, help="0 keeps the first run's time")
    parser.add_argument("--work", type=Path, help="default: runs/benchmarks/<corpus>")
    parser.add_argument("--reuse", action="store_true", help="the peers' times in the work folder")
    job = parser.parse_args()
    job.work = job.work or Path("runs/benchmarks", job.corpus.resolve().name)
    bench = Benchmark(job)
    print("| Work | evenlex | Beside | Its cost | Speed-up |\n|---|---|---|---|---|")
    for rows in ROWS:
        if rows.__name__ in job.only and (job.dev or rows not in NEED_DEV):
            rows(bench)


if __name__ == "__main__":
    main()
