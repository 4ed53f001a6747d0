"""Compare the fairness of standard BPE and the parity variants on held-out text.

    fairness.py CORPUS DEV TEST [--vocab-size N] [--only TABLE...]

CORPUS holds `<language>/*.parquet`; DEV and TEST hold `<language>.txt`. The tables are:

    methods   each method, with and without dev sets
    half      dev sets for every second language
    code      20 MB of the installed Python packages' source beside the languages
    many      200 languages, made by enciphering slices of the corpus, at twice the size
    faults    a dev set in another Unicode form, and a corpus in the wrong language
"""

import argparse
import random
import sysconfig
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

import pyarrow as pa
import pyarrow.parquet as pq

import evenlex
from evenlex.report import cost_chart

NFC = {"normalizer": {"type": "NFC"}}
PARITY = {"type": "parity_bpe"}
LAYOUT = "{language}/*.parquet"


def train(job, name, trainer, **changes):
    config = {
        "output": job.work / name.replace(" ", "-"),
        "counts": job.work / "counts",
        "corpus": str(job.corpus / LAYOUT),
        "tokenizer": NFC,
        "trainer": {"vocab_size": job.vocab_size, "show_progress": False, **trainer},
        "evaluate": str(job.test / "{language}.txt"),
    }
    run = evenlex.train(config | changes, overwrite=True)
    metrics = run.metrics
    standard = costs(metrics.get("baseline", metrics))
    harm = max(cost / standard[language] - 1 for language, cost in costs(metrics).items())
    figures = f"{metrics['mean_cost']:.1f} | {metrics['worst_cost']:.1f} | {metrics['gini']:.3f}"
    protected = max(run.manifest["model"].get("harm", {}).values(), default=None)
    protected = "" if protected is None else f"{protected:+.1%}"
    print(f"| {name} | {figures} | {harm:+.1%} | {protected} |", flush=True)
    return run


def costs(metrics):
    return {name: own["cost"] for name, own in metrics["languages"].items()}


def compare(what, metrics, other, languages):
    ours, theirs = (mean(costs(each)[name] for name in languages) for each in (metrics, other))
    print(f"  {what}: {ours:.1f} against {theirs:.1f} ({ours / theirs - 1:+.1%})", flush=True)


def with_dev(job, **more):
    return PARITY | {"dev": str(job.dev / "{language}.txt")} | more


def methods(job):
    train(job, "standard", {})
    train(job, "base", with_dev(job, variant="base"))
    train(job, "window", with_dev(job, variant="window", global_merges=job.vocab_size // 2))
    train(job, "balanced with dev", with_dev(job))
    train(job, "balanced with dev unprotected", with_dev(job, protect=None))
    default = train(job, "balanced", PARITY)
    if job.chart:
        job.chart.write_text(cost_chart(default.metrics, "evenlex, balanced"), "utf-8")


def half(job):
    for side in (0, 1):
        without = job.languages[side::2]
        dev = {"path": str(job.dev / "{language}.txt"), "exclude": without}
        metrics = train(job, f"dev for half {side}", PARITY | {"dev": dev}).metrics
        compare("without dev sets, against standard BPE", metrics, metrics["baseline"], without)


def code(job):
    files = sorted(Path(sysconfig.get_path("purelib")).rglob("*.py"))
    random.Random(0).shuffle(files)
    sources = (file.read_text("utf-8", "replace") for file in files if file.stat().st_size < 10**5)
    trained, held_out = first_bytes(sources, 20 * 10**6), first_bytes(sources, 2 * 10**6)
    write_corpus(job.work / "code" / "python", trained)
    corpus = [str(job.corpus / LAYOUT), str(job.work / "code" / LAYOUT)]
    tokens = {}
    for name, trainer in (("standard", {}), ("balanced", PARITY), ("with dev", with_dev(job))):
        tokenizer = train(job, f"code {name}", trainer, corpus=corpus).tokenizer
        tokens[name] = sum(map(len, tokenizer.encode_batch(held_out)))
        print(f"  held-out code: {tokens[name] / tokens['standard'] - 1:+.1%}")


def many(job):
    """The corpus's own languages stay whole. Each further one is 30 to 300 kB of one of them."""
    folder, rng = job.work / "many", random.Random(0)
    (folder / "test").mkdir(parents=True, exist_ok=True)
    for index, language in enumerate(job.languages):
        documents = pq.read_table(job.corpus / language, columns=["text"])["text"].to_pylist()
        test = (job.test / f"{language}.txt").read_text("utf-8")
        (folder / "test" / f"{language}.txt").write_text(test, "utf-8")
        for number in range(len(job.languages) + index, 200, len(job.languages)):
            start = rng.randrange(len(documents))
            part = first_bytes(documents[start:] + documents[:start], rng.randint(30_000, 300_000))
            part = [unicodedata.normalize("NFC", document) for document in part]
            key = cipher("".join(part), rng)
            write_corpus(folder / "corpus" / f"c{number}", [text.translate(key) for text in part])
            enciphered = unicodedata.normalize("NFC", test).translate(key)
            (folder / "test" / f"c{number}.txt").write_text(enciphered, "utf-8")
    corpus = [str(job.corpus / LAYOUT), str(folder / "corpus" / LAYOUT)]
    changes = {"corpus": corpus, "evaluate": str(folder / "test" / "{language}.txt")}
    for name, trainer in (("standard", {}), ("balanced", PARITY)):
        train(job, f"200 {name}", trainer | {"vocab_size": 2 * job.vocab_size}, **changes)


def cipher(text, rng):
    """Swaps letters of one script, kind and width in bytes, and keeps their case."""
    kinds, key = defaultdict(list), {}
    for letter, _ in Counter(text).most_common():
        if (category := unicodedata.category(letter)) in ("Ll", "Lo"):
            script = unicodedata.name(letter, "?").split()[0]
            kinds[script, category, len(letter.encode())].append(letter)
    for letters in kinds.values():
        for old, new in zip(letters, rng.sample(letters, len(letters)), strict=True):
            key |= {old.upper()[0]: new.upper()[0], old: new}
    return str.maketrans(key)


def faults(job):
    clean = train(job, "clean", with_dev(job)).metrics
    train(job, "base without NFC", with_dev(job, variant="base"), tokenizer={})
    faulty = train(job, "without NFC", with_dev(job), tokenizer={}).metrics
    compare("the others", faulty, clean, set(job.languages) - {job.not_nfc})
    victim, donor = job.swap
    corpus = [
        {"path": str(job.corpus / LAYOUT), "exclude": [victim]},
        {"path": str(job.corpus / LAYOUT.format(language=donor)), "language": victim},
    ]
    faulty = train(job, "swapped", with_dev(job), corpus=corpus).metrics
    compare("the others", faulty, clean, set(job.languages) - set(job.swap))


def first_bytes(documents, size):
    kept = []
    for document in documents:
        kept.append(document)
        if (size := size - len(document.encode())) <= 0:
            break
    return kept


def write_corpus(folder, documents):
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"text": documents}), folder / "0.parquet")


def main():
    tables = {table.__name__: table for table in (methods, half, code, many, faults)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("corpus", "dev", "test"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--vocab-size", type=int, default=64_000)
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--not-nfc", default="yor_Latn", help="whose dev set is decomposed")
    parser.add_argument("--swap", nargs=2, default=["hin_Deva", "amh_Ethi"])
    parser.add_argument("--chart", type=Path, help="where to save the report's main chart")
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks/fairness"))
    job = parser.parse_args()
    job.languages = sorted(folder.name for folder in job.corpus.iterdir())

    print("| Method | Mean | Worst | Gini | Most harm | On protected text |\n" + "|---" * 6 + "|")
    for name in job.only:
        tables[name](job)


if __name__ == "__main__":
    main()
