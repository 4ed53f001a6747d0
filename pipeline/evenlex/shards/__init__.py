"""`evenlex tokenize`: writes a config's corpus as token shards, with a folder for each language."""

import math
import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

from evenlex import __version__, progress, storage
from evenlex.config import Config
from evenlex.config.load import ConfigLike, load_config, validated
from evenlex.counts.counter import Amounts
from evenlex.digests import FORMAT, digest
from evenlex.errors import UserError, explaining_memory_errors
from evenlex.process import library_call
from evenlex.runtime import Runtime
from evenlex.shards.folder import WORK, Folder, Records
from evenlex.shards.formats import FORMATS
from evenlex.shards.options import FormatName, ShardOptions
from evenlex.shards.tasks import BLOCK_BYTES, TokenizeTask, identities, task_inputs
from evenlex.shards.tokenizer import DocumentEncoder, load_encoder
from evenlex.sources.languages import check_language_count, check_rows_included
from evenlex.sources.plan import Plan, measure_on
from evenlex.sources.quotas import NO_QUOTAS
from evenlex.sources.shard import SHARD_BYTES
from evenlex.text.pretrained import TOKENIZER

FIGURES = ("documents", "tokens", "bytes", "skipped_rows")
# A task's peak memory for each byte of text: in its token shard, and in the block being encoded.
SHARD_COST, BLOCK_COST = 2, 16


@explaining_memory_errors()
@library_call()
def tokenize(
    config: ConfigLike,
    to: str | os.PathLike[str],
    overrides: Sequence[str] = (),
    *,
    model: str | os.PathLike[str] | None = None,
    format: FormatName = "megatron",
    shard_size: int | str = "256MB",
    eos: str | bool = True,
    bos: str | bool = False,
    allow_special: bool = False,
    sample: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write a config's corpus as token shards in the folder `to`, and return their manifest.

    `model` is by default the config's own run. A shard holds at most `shard_size` bytes of text,
    and the rest of its last document. `eos` and `bos` are a token, True for the tokenizer's own, or
    False for none. `allow_special` lets text give special tokens. `sample` applies the config's
    caps. The same call resumes a job that was stopped; only `overwrite` replaces other shards.
    """
    loaded = load_config(config, overrides)
    options = checked_options(
        loaded,
        to=to,
        model=model,
        format=format,
        shard_size=shard_size,
        eos=eos,
        bos=bos,
        allow_special=allow_special,
        sample=sample,
        overwrite=overwrite,
    )
    return write_shards(loaded, options)


def checked_options(config: Config, model: Any, **given: Any) -> ShardOptions:
    """The arguments of `tokenize` as `ShardOptions`. Refuses what shows without reading a file."""
    for source in config.corpus:
        if source.count_column:
            raise UserError(
                f"{source.location} has a count_column, so its rows are words and not documents. "
                "Leave that source out of the corpus to tokenize."
            )
    name = config.output if model is None else os.fspath(model)
    model = storage.absolute(name) if model is None else name  # a run's path is no Hub name
    settings = {**given, "model": model, "model_name": storage.redact(name)}
    return validated(ShardOptions, settings, "tokenize")


def write_shards(config: Config, options: ShardOptions) -> dict[str, Any]:
    """The job: plan, tokenize what is not yet stored, and write the manifest."""
    options = options.model_copy(update={"to": storage.absolute(options.to)})
    encoder, checksum = load_encoder(options, options.model == storage.absolute(config.output))
    plan = _plan(config, options)
    settings = _settings(options, encoder, checksum)
    fixed = digest([settings, encoder.checksum, sorted(encoder.barred)])
    job = digest([fixed, identities(plan.shards), [shard.source for shard in plan.shards]])
    folder = Folder(options.to, job)
    if not options.overwrite and (manifest := folder.finished()):
        progress.note("These shards are already written.")
        return manifest
    with Runtime(config.engine, config.workers, None, options.to) as runtime:
        shards = plan.settled(lambda groups: measure_on(runtime.engine, groups))
        # A task with more than a core's share of the text gets more threads, if it runs here.
        total = sum(shard.nbytes for shard in shards) + 1
        share = math.inf if runtime.is_on_ray else total / runtime.local.workers
        tasks = []
        for number, own in enumerate(task_inputs(shards, options.shard_size)):
            threads = 1 + int(sum(shard.nbytes for shard in own) / share)
            tasks.append(TokenizeTask(folder, fixed, number, own, options, encoder, threads))
        done = folder.claim([task.checkpoint for task in tasks], options.overwrite)
        try:
            encoder.store(storage.join(options.to, WORK, TOKENIZER))
            contents = _contents(config, tasks, _run(runtime, tasks, done))
        except UserError as error:
            if not isinstance(error, storage.Unreachable):
                folder.release_if_empty()
            raise
    manifest = {"id": job, **settings, **contents}
    folder.publish(manifest)
    return manifest


def _plan(config: Config, options: ShardOptions) -> Plan:
    size = min(options.shard_size, SHARD_BYTES)
    if options.sample:
        from evenlex.algorithms import algorithm_for

        return Plan(config.corpus, size, algorithm_for(config.trainer).quotas)
    whole = [source.model_copy(update={"max_bytes": None}) for source in config.corpus]
    return Plan(whole, size, NO_QUOTAS)


def _settings(options: ShardOptions, encoder: DocumentEncoder, checksum: str) -> dict[str, Any]:
    """The start of the manifest. With the text, it decides every byte of the shards."""
    return {
        "format_version": FORMAT,
        "evenlex": __version__,
        "format": options.format,
        "dtype": FORMATS[options.format].dtype(encoder.vocab_size).name,
        "shard_size": options.shard_size,
        "sampled": options.sample,
        "allow_special": options.allow_special,
        "tokenizer": {
            "name": options.model_name,
            "sha256": checksum,
            "vocab_size": encoder.vocab_size,
            "bos": encoder.describe(encoder.bos),
            "eos": encoder.describe(encoder.eos),
        },
    }


def _run(runtime: Runtime, tasks: list[TokenizeTask], done: dict[str, Records]) -> list[Records]:
    """What each task returns. Those that are `done` are not run again."""
    if done:
        progress.note(f"Resuming: {len(done):,} of {len(tasks):,} tasks are already done.")
    if todo := [task for task in tasks if task.checkpoint not in done]:
        text = max(min(task.nbytes, task.options.shard_size) for task in todo)
        memory = SHARD_COST * text + BLOCK_COST * min(text, BLOCK_BYTES)
        for task, records in runtime.engine.run("Tokenizing", todo, memory):
            done[task.checkpoint] = records
    return [done[task.checkpoint] for task in tasks]


def _contents(config: Config, tasks: list[TokenizeTask], results: list[Records]) -> dict[str, Any]:
    """The rest of the manifest. Refuses a corpus that has turned out not to be what was meant."""
    languages, total, found = Amounts(), Counter[str](), [set[str]() for _ in config.corpus]
    for task, records in zip(tasks, results, strict=True):
        for record in records:
            figures = {key: record[key] for key in FIGURES}
            languages[record["language"]].update(figures)
            total.update(figures)
            found[task.shards[0].source].add(record["language"])
    for source, names in zip(config.corpus, found, strict=True):
        check_rows_included(source, names)
    check_language_count(len(languages), "The corpus")
    if not total["documents"]:
        raise UserError("The corpus has no documents. Check the files and text_column.")
    shards = [record for records in results for record in records if record["files"]]
    return {
        **total,
        "languages": {name: dict(languages[name]) for name in sorted(languages)},
        "shards": sorted(shards, key=lambda record: record["language"]),
    }


def summarize(manifest: dict[str, Any], to: str) -> str:
    documents, tokens, languages = manifest["documents"], manifest["tokens"], manifest["languages"]
    text = progress.amount(manifest["bytes"]) + " (a sample)" * manifest["sampled"]
    return (
        f"Text      {text} in {documents:,} documents and {len(languages):,} languages\n"
        f"Tokens    {tokens:,} as {manifest['dtype']}\n"
        f"Output    {storage.redact(to)}: {len(manifest['shards']):,} {manifest['format']} shards"
    )
