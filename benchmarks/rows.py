"""The rows of the table. Each figure is a function of a `Bench`."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

from bench import EVENLEX
from corpora import FORMATS
from measure import Cost

BPE_PEERS = {
    "gigabpe": "gigabpe",
    "sentencepiece": "SentencePiece",
    "youtokentome": "YouTokenToMe",
    "rustbpe": "rustbpe",
    "tokenizers": "`tokenizers`",
}
PRESETS = "o200k cl100k llama3 qwen2 tekken deepseek3 qwen35 apertus".split()  # noqa: SIM905
PRESETS += ["whitespace", "bert", "metaspace"]
NORMALIZERS = ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents"]
LARGEST_RESHAPED = 300_000_000


class Row(NamedTuple):
    work: str
    beside: str
    other: Callable | None
    command: Callable | None
    python: Callable | None = None
    applies: Callable = lambda bench: True
    setting: Callable = lambda bench: nullcontext()
    verdict: Callable = lambda bench: ""


def run(*overrides, verb="train", **options):
    """Overrides are strings, or functions that make one."""

    def time(bench):
        given = (item if isinstance(item, str) else item(bench) for item in overrides)
        return bench.run(verb, *given, **options)

    return time


def both(*overrides, **options):
    return run(*overrides, **options), run(*overrides, python=True, **options)


def command(*arguments):
    return lambda b: b.timed([*EVENLEX, *(a if isinstance(a, str) else a(b) for a in arguments)])


def peer(name, shape=None):
    return lambda bench: bench.peer(name, shape)


def same_as(name):
    return lambda bench: bench.compare(name)


PARITY = "trainer.type=parity_bpe", lambda bench: f"trainer.dev={bench.dev}"
GIGABPE, OUR_BPE = ("gigabpe", peer("gigabpe")), ("our BPE", run())
OTHER_TRAINERS = {
    "Parity, `base`": ("tokenizers_parity", (*PARITY, "trainer.variant=base")),
    "WordPiece": ("tokenizers_wordpiece", ("trainer.type=wordpiece", "tokenizer.preset=bert")),
    "WordLevel": (
        "tokenizers_wordlevel",
        ("trainer.type=wordlevel", "tokenizer.preset=whitespace"),
    ),
    "Unigram": (
        "sentencepiece_unigram",
        (
            "trainer.type=unigram",
            "tokenizer.preset=metaspace",
            lambda bench: f"trainer.vocab_size={bench.unigrams}",
        ),
    ),
}


def trainers():
    for name, shown in BPE_PEERS.items():
        row = Row(
            "BPE" if name == "gigabpe" else f"BPE, beside {shown}", shown, peer(name), *both()
        )
        yield row._replace(verdict=same_as(name)) if name == "tokenizers" else row
    for work, (name, overrides) in OTHER_TRAINERS.items():
        row = Row(work, BPE_PEERS[name.partition("_")[0]], peer(name), *both(*overrides))
        yield row._replace(verdict=same_as(name)) if "parity" in name else row
    base = run(*PARITY, "trainer.variant=base")
    yield Row("Parity, `window`", "our `base`", base, *both(*PARITY, "trainer.variant=window"))
    yield Row("Default parity, with dev sets", *OUR_BPE, *both(*PARITY))
    superwords = "tokenizer={}", "trainer.superwords=0.15"
    yield Row("BPE with superwords", *OUR_BPE, *both(*superwords))
    yield Row("Default parity with superwords", *OUR_BPE, *both(*PARITY, *superwords))


def classes():
    peers = ["tokenizers", *(name for name, _ in OTHER_TRAINERS.values())]
    kinds = ["Bpe", "ParityBpe", "WordPiece", "WordLevel", "Unigram"]
    for kind, name in zip(kinds, peers, strict=True):
        yield Row(
            f"`{kind}Trainer`, from iterators",
            BPE_PEERS[name.partition("_")[0]],
            peer(name),
            None,
            lambda bench, kind=kind: bench.program(f"evenlex_{kind.lower()}"),
        )


def shapes():
    for shape, shown, pattern in (
        ("unspaced", "unspaced text", "{language}.txt"),
        ("code", "source code", "{language}.txt"),
        ("files", "many small files", "{language}/*.txt"),
    ):
        ours = both(lambda bench, s=shape, p=pattern: f"corpus={bench.shape(s) / p}")
        row = Row(f"BPE of {shown}", "gigabpe", peer("gigabpe", shape), *ours)
        yield row._replace(applies=lambda bench: bench.nbytes < LARGEST_RESHAPED)


def rules():
    default = both("tokenizer={preset: o200k, normalizer: {type: NFC}}")
    yield Row("BPE, `o200k` and NFC", *GIGABPE, *default)
    for preset in PRESETS:
        yield Row(f"BPE, `{preset}`", *OUR_BPE, *both(f"tokenizer.preset={preset}"))
    for name in NORMALIZERS:
        yield Row(f"BPE, {name}", *OUR_BPE, *both(f"tokenizer.normalizer.type={name}"))


def source(kind, remote):
    def folder(bench):
        return bench.uploaded(kind) if remote else bench.shape(kind)

    def floor(bench):
        """Counting alone is counting Arrow files, less the time that it takes to read them."""
        plain = bench.shape("arrow")
        whole = bench.run("count", f"corpus={plain}/{{language}}.arrow").seconds
        reading = bench.reading(folder(bench)).seconds
        if (kind, remote) == ("arrow", False):
            return Cost(whole, 0)
        return Cost(whole - bench.reading(plain).seconds + reading, 0)

    ours = both(lambda bench: f"corpus={folder(bench)}/{{language}}.{kind}", verb="count")
    row = Row(f"`count`, {kind}{' on S3' * remote}", "read + count", floor, *ours)
    return row._replace(applies=lambda bench: bench.job.bucket or not remote)


def counting():
    yield from (source(kind, remote) for remote in (False, True) for kind in FORMATS)
    files = run(lambda b: f"corpus={b.shape('parquet')}/{{language}}.parquet", verb="count")
    dataset = both(
        lambda bench: f"corpus=[{{dataset: {bench.shape('dataset')}, subset: '{{language}}'}}]",
        verb="count",
    )
    yield Row("`count`, a data set", "its parquet files", files, *dataset)
    on_ray = both("engine=ray", verb="count")
    threads = run("engine=local", verb="count")
    yield Row("`count` on Ray", "threads", threads, *on_ray, setting=lambda b: b.cluster())
    yield Row(
        "`count` on all cores", "one core", run(verb="count", one_core=True), *both(verb="count")
    )
    tiny = [lambda bench: f"corpus={bench.shape('files')}/{{language}}/*.txt"]
    alone, ours = run(*tiny, verb="count", one_core=True), both(*tiny, verb="count")
    row = Row("`count` of many small files", "one core", alone, *ours)
    yield row._replace(applies=lambda bench: bench.nbytes < LARGEST_RESHAPED)
    yield Row("BPE on all cores", "one core", run(one_core=True), *both())
    crowded = f"workers={8 * os.process_cpu_count()}"
    yield Row("BPE with eight workers to a core", *OUR_BPE, *both(crowded))


def around_training():
    def stored(bench):
        return f"counts={bench.kept / 'counts'}"

    def extended(bench):
        return f"trainer={{extend: {bench.kept}, num_merges: {bench.job.vocab_size // 4}}}"

    def wider(bench):
        size = bench.unigrams * 5 // 4
        return f"trainer={{type: unigram, extend: {bench.kept_unigram}, vocab_size: {size}}}"

    def held_out(bench):
        return f"evaluate={bench.dev}"

    def sizes(bench):
        quarters = (bench.job.vocab_size * share // 4 for share in (2, 3, 4))
        return f"trainer.vocab_size={','.join(map(str, quarters))}"

    def thrice(bench):
        return Cost(3 * run(held_out)(bench).seconds, 0)

    yield Row("BPE from stored counts", *OUR_BPE, *both(stored))
    yield Row("`extend` by a quarter", *OUR_BPE, *both(stored, extended, "tokenizer={}"))
    scripts = both(stored, extended, "tokenizer={}", "trainer.only_scripts=[Cyrl, Deva]")
    yield Row("`extend` with `only_scripts`", *OUR_BPE, *scripts)
    unigram = run(*OTHER_TRAINERS["Unigram"][1])
    yield Row(
        "`extend` of Unigram by a quarter", "our Unigram", unigram, *both(wider, "tokenizer={}")
    )
    yield Row("BPE with `memory: 1GB`", *OUR_BPE, *both("trainer.memory=1GB"))
    yield Row("BPE with the report", *OUR_BPE, *both(held_out))
    yield Row("`sweep` of three sizes", "three runs", thrice, run(sizes, held_out, verb="sweep"))
    yield Row("`check`", *OUR_BPE, run(*PARITY, verb="check"))
    evaluate = command("evaluate", lambda b: b.kept, "--text", lambda b: b.pattern, "--json")
    encode_batch = peer("tokenizers_encode")
    yield Row("`evaluate`", "`encode_batch`", lambda b: b.kept and encode_batch(b), evaluate)


def exports():
    def export(*options, model=lambda bench: bench.kept):
        return command("export", model, *options, "--to", lambda bench: bench.output)

    show = "our `show`", command("show", lambda bench: bench.kept)
    yield Row("`export` to tiktoken", *show, export("--format", "tiktoken"))
    yield Row("`export` to GGUF", *show, export("--format", "gguf"))
    pieces = export("--format", "sentencepiece", model=lambda b: b.kept_unigram)
    yield Row("`export` to SentencePiece", *show, pieces)
    half = "--prune_to", lambda b: str(b.job.vocab_size // 2), "--text", lambda b: b.pattern
    yield Row("`export`, pruned by half", *OUR_BPE, export(*half))


def tokenizing():
    def beside(name):
        return lambda bench: bench.remembered(name, lambda: bench.shard_peer(name))

    ours = (lambda bench: bench.tokenize(False)), (lambda bench: bench.tokenize(True))
    yield Row("`tokenize`", "datatrove", beside("datatrove"), *ours)
    yield Row("`tokenize`, beside gigatoken", "`encode_batch` alone", beside("gigatoken"), *ours)
    yield Row(
        "`tokenize` of ten copies",
        "ten runs",
        lambda bench: Cost(10 * bench.tokenize(False).seconds, 0),
        lambda bench: bench.tokenize(False, copies=10),
    )


def youtokentome():
    def pair(how, *work):
        def theirs(bench):
            name = " ".join(["youtokentome", how, *work])
            return bench.remembered(name, lambda: getattr(bench, how)("youtokentome", *work))

        return "YouTokenToMe", theirs, lambda bench: getattr(bench, how)("evenlex", *work)

    yield Row("`bpe`", *pair("train_model"), lambda bench: bench.program("evenlex_youtokentome"))
    for work, shown in {"id": "`encode` to ids", "subword": "`encode` to subwords"}.items():
        yield Row(shown, *pair("pipe", work))
    yield Row("`decode`", *pair("pipe", "decode"))
    methods = {"encode": "`BPE.encode`", "singly": "`BPE.encode`, singly", "decode": "`BPE.decode`"}
    for work, shown in methods.items():
        *other, ours = pair("method", work)
        yield Row(shown, *other, None, ours)


def start():
    first = (lambda bench: bench.first_run(False)), (lambda bench: bench.first_run(True))
    yield Row("BPE, the first run ever", *OUR_BPE, *first)
    quickstart = command("train", "configs/quickstart.yaml", lambda b: f"output={b.output}")
    yield Row("The quickstart", "", None, quickstart)
    yield Row("`--help`", "", None, command("--help"))


GROUPS = (
    trainers,
    classes,
    shapes,
    rules,
    counting,
    around_training,
    exports,
    tokenizing,
    youtokentome,
    start,
)
ROWS = [row for group in GROUPS for row in group()]
