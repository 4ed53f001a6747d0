"""Time encoding and decoding beside YouTokenToMe and `tokenizers`.

    encode.py CORPUS --peers PYTHON [--work FOLDER] [--only NAME...]

CORPUS holds `<language>.txt` or `<language>/*.parquet`; PYTHON has `youtokentome` installed.
Commands are timed as whole processes, methods from call to return. Models are trained once, and
kept in the work folder. Every evenlex job first runs on a few lines, to compile its kernels.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

from measure import measure, text_files

YTTM = "from youtokentome.yttm_cli import main; main()"
MODELS = {"bpe": "o200k", "wordpiece": "bert", "wordlevel": "whitespace", "unigram": "metaspace"}
BATCH = 10_000  # lines; the encodings of a whole corpus would not fit in memory


def lines(file):
    with open(file, encoding="utf-8", newline="\n") as text:
        return [line[:-1] for line in text]


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def time_methods(library, model, text):
    bpe = __import__(library).BPE(model)
    sentences = lines(text)
    bpe.decode(bpe.encode(sentences[:10]))
    one_by_one, _ = timed(lambda: [bpe.encode([sentence]) for sentence in sentences[::100]])
    encoding, ids = timed(bpe.encode, sentences)
    decoding, _ = timed(bpe.decode, ids)
    return {"BPE.encode": encoding, "BPE.decode": decoding, "BPE.encode, singly": one_by_one}


def time_encoder(library, model, text):
    from tokenizers import Tokenizer

    tokenizer, sentences = Tokenizer.from_file(model), lines(text)
    if library == "tokenizers":

        def encode(texts):
            for start in range(0, len(texts), BATCH):
                tokenizer.encode_batch(texts[start : start + BATCH], add_special_tokens=False)
    else:
        import pyarrow as pa

        from evenlex.encoding.encoder import Encoder

        def encode(texts):
            Encoder(tokenizer, os.cpu_count()).encode(pa.array(texts, pa.large_string()))

    encode(sentences[:: len(sentences) // 100 + 1])
    return timed(encode, sentences)[0]


def in_process(python, function, *arguments):
    """Call one of the functions above in a fresh process."""
    call = f"encode.{function.__name__}(*sys.argv[1:])"
    code = f"import encode, json, sys; print(json.dumps({call}))"
    command = [python, "-c", code, *map(str, arguments)]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))


class Benchmark:
    def __init__(self, job):
        self.job, self.work = job, job.work.absolute()
        self.work.mkdir(parents=True, exist_ok=True)
        self.text, self.few = self.work / "joined.txt", self.work / "few.txt"
        with self.text.open("wb") as out:
            for file in text_files(job.corpus, self.work / "text"):
                out.write(file.read_bytes())
        with self.text.open("rb") as text:
            self.few.write_bytes(b"".join(islice(text, 100)))
        self.tools = {
            "evenlex": [sys.executable, "-m", "evenlex"],
            "youtokentome": [os.path.abspath(job.peers), "-c", YTTM],
        }

    def model(self, tool):
        model = self.work / f"{tool}-{self.job.vocab_size}.model"
        if not model.exists():
            flags = ["--data", self.text, "--model", model, "--vocab_size", self.job.vocab_size]
            measure([*self.tools[tool], "bpe", *flags])
        return model

    def pipe(self, tool, arguments, source, target):
        command = [*self.tools[tool], *arguments, "--model", self.model(tool)]
        with open(source, "rb") as stdin, open(target, "wb") as stdout:
            return measure(command, stdin=stdin, stdout=stdout).seconds

    def commands(self, tool):
        ids = self.work / "ids.txt"
        jobs = ["encode", "--output_type", "id"], ["encode", "--output_type", "subword"], ["decode"]
        for text in (self.few, self.text):
            seconds = {
                "encode to ids": self.pipe(tool, jobs[0], text, ids),
                "encode to subwords": self.pipe(tool, jobs[1], text, os.devnull),
                "decode": self.pipe(tool, jobs[2], ids, os.devnull),
            }
        ids.unlink()
        return seconds

    def methods(self, tool):
        return in_process(self.tools[tool][0], time_methods, tool, self.model(tool), self.text)

    def encoder(self, kind, tool):
        run = self.work / f"{kind}-{self.job.vocab_size}"
        if not (run / "manifest.json").exists():
            config = {
                "output": str(run),
                "corpus": [{"path": str(self.text)}],
                "tokenizer": {"preset": MODELS[kind]},
                "trainer": {"type": kind, "vocab_size": self.job.vocab_size},
            }
            run.with_suffix(".json").write_text(json.dumps(config))
            measure([*self.tools["evenlex"], "train", run.with_suffix(".json")])
        seconds = in_process(sys.executable, time_encoder, tool, run / "tokenizer.json", self.text)
        return {f"Encoder, {kind}": seconds}

    def compare(self, name):
        if name in MODELS:
            peer = "tokenizers"
            ours, theirs = (self.encoder(name, tool) for tool in ("evenlex", peer))
        else:
            peer = "youtokentome"
            ours, theirs = (getattr(self, name)(tool) for tool in ("evenlex", peer))
        for work, seconds in ours.items():
            cells = f"{seconds:.2f} s | {peer} {theirs[work]:.2f} s | {theirs[work] / seconds:.1f}x"
            print(f"| {work} | {cells} |", flush=True)


def main():
    names = ["commands", "methods", *MODELS]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--peers", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks/encode"))
    parser.add_argument("--vocab-size", type=int, default=64_000)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    benchmark = Benchmark(parser.parse_args())
    print("| Work | evenlex | Peer | Speed-up |\n|---|---|---|---|")
    for name in benchmark.job.only:
        benchmark.compare(name)


if __name__ == "__main__":
    main()
