"""The only test file that says where evenlex's private code lies. Moving a source file changes it.

Tests write `from internals import NAME`, and only for what no public interface shows: a kernel
beside its twin, a stage too slow to reach through whole runs, a size to lower or a fault to inject.
A module is imported on first use, so that a worker or a script loads no more than it asks for.
"""

from importlib import import_module

# Modules, mostly for `monkeypatch.setattr`.
MODULES = {
    "bpe_balanced": "algorithms.bpe.balanced",
    "bpe_engine": "algorithms.bpe.engine",
    "cache": "cache",
    "check_survey": "check.survey",
    "counts_budget": "counts.budget",
    "counts_corpus": "counts.corpus",
    "counts_counter": "counts.counter",
    "counts_load": "counts.load",
    "counts_reduce": "counts.reduce",
    "counts_store": "counts.store",
    "counts_tasks": "counts.tasks",
    "encoding_rows": "encoding.rows",
    "encoding_usage": "encoding.usage",
    "evaluate_package": "evaluate",
    "evaluate_sampling": "evaluate.sampling",
    "evaluate_texts": "evaluate.texts",
    "formats_checks": "sources.formats.checks",
    "formats_jsonl": "sources.formats.jsonl",
    "formats_streams": "sources.formats.streams",
    "formats_text": "sources.formats.text",
    "kernels_intrinsics": "kernels.intrinsics",
    "outputs_publish": "outputs.publish",
    "pair_index": "algorithms.bpe.pair_index",
    "process": "process",
    "progress": "progress",
    "ray_engine": "runtime.ray_engine",
    "report_vocabulary": "report.vocabulary",
    "run_stages": "run",
    "runtime_local": "runtime.local",
    "runtime_machine": "runtime.machine",
    "shards_tasks": "shards.tasks",
    "sources_read": "sources.read",
    "sources_sampling": "sources.sampling",
    "storage": "storage",
    "storage_hub": "storage.hub",
    "storage_local": "storage.local",
    "submit_bundle": "submit.bundle",
    "submit_client": "submit.client",
    "table_kernels": "kernels.text.table",
    "text_counter": "text.counter",
    "text_pieces": "text.pieces",
    "text_table": "text.table",
    "trainers_inputs": "trainers.inputs",
    "unigram": "algorithms.unigram",
    "unigram_seeds": "algorithms.unigram.seeds",
    "yttm_commands": "yttm.commands",
}

# Classes, functions and constants, by their module.
OBJECTS = {
    "algorithms": ["ALGORITHMS", "algorithm_for"],
    "algorithms.base": ["Algorithm"],
    "algorithms.bpe": ["Bpe"],
    "algorithms.bpe.options": ["MergeOptions", "ParityOptions"],
    "algorithms.bpe.parity": ["train_parity"],
    "algorithms.bpe.scripts": ["script_table"],
    "algorithms.bpe.standard": ["MANY_LANGUAGES", "train_bpe"],
    "algorithms.unigram.estimate": ["digamma"],
    "algorithms.unigram.lattice": ["Lattice"],
    "algorithms.unigram.seeds": ["find_seeds"],
    "check.profiles": ["Profile"],
    "check.survey": ["survey"],
    "cli": ["application"],
    "cli.runs": ["stopping_at_once"],
    "config.load": ["load_config", "parse_value"],
    "config.source": ["Source"],
    "config.tokenizer": ["Preset", "TokenizerConfig"],
    "config.trainer": ["SECTIONS", "TrainerConfig"],
    "counts.corpus": ["Corpus"],
    "counts.load": ["LoadTask"],
    "counts.store": ["Piece", "Table", "commit"],
    "counts.tables": ["Expendable", "add_tables", "hashes", "sample", "word_table"],
    "counts.tasks": ["CountTask"],
    "digests": ["FORMAT"],
    "encoding": ["Encoder"],
    "encoding.decoder": ["Decoder"],
    "encoding.models": ["WordModel", "code_points", "merge_in_place", "merge_table"],
    "evaluate": ["tally", "tally_texts"],
    "evaluate.alignment": ["misaligned"],
    "evaluate.metrics": ["PER_LINE", "gini"],
    "evaluate.sampling": ["read_samples"],
    "evaluate.sentences": ["pieces", "readable"],
    "job": ["Job"],
    "kernels.arrays": ["byte_rows", "offsets_of", "string_column", "strings"],
    "kernels.bpe.pair_counts": ["ENTRY", "rehash"],
    "kernels.strings": ["decode_utf8", "is_utf8"],
    "kernels.unigram.lattice": ["LONGEST_WORD"],
    "model": ["Merges", "Model", "saved_model"],
    "model.consumers": ["AWKWARD", "LLAMA_CPP_NAMES"],
    "outputs": ["load_tokenizer"],
    "report.charts": ["halvings", "round_ticks"],
    "report.growth": ["curve_sizes", "growth", "merge_tree"],
    "report.page": ["language_name"],
    "runtime": ["Runtime"],
    "runtime.local": ["LocalEngine"],
    "runtime.machine": ["INTERPRETER_BYTES", "cores", "free_memory"],
    "runtime.ray_engine": ["RayEngine", "_execute"],
    "runtime.tasks": ["Effort"],
    "sources.languages": ["english"],
    "sources.parallel": ["NotParallel", "read_parallel"],
    "sources.plan": ["Plan", "plan_shards"],
    "sources.quotas": ["NO_QUOTAS"],
    "sources.read": ["read_shard"],
    "sources.sampling": ["by_language"],
    "sources.shard": ["Shard"],
    "submit": ["JobServer"],
    "submit.bundle": ["pack"],
    "sweep": ["recipes"],
    "text": ["TextRules"],
    "text.bytelevel": ["ALPHABET", "spans_words", "to_bytes"],
    "text.components": ["KINDS", "load"],
    "text.counter": ["WordCounter", "index_words", "is_fast"],
    "text.pieces": ["Pieces"],
    "text.presets": ["PRESETS"],
}
_HOMES = {name: module for module, names in OBJECTS.items() for name in names}


def __getattr__(name):
    if name in MODULES:
        return import_module(f"evenlex.{MODULES[name]}")
    if name in _HOMES:
        return getattr(import_module(f"evenlex.{_HOMES[name]}"), name)
    raise AttributeError(name)


def imports(*names):
    """The lines that import these names in a script, which need not have this file on its path."""
    return "".join(
        f"import evenlex.{MODULES[name]} as {name}\n"
        if name in MODULES
        else f"from evenlex.{_HOMES[name]} import {name}\n"
        for name in names
    )
