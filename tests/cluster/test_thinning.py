import re
import shutil

import numpy as np
import pyarrow as pa
import pytest

import evenlex
from cluster.corpora import as_counter, load, settings, write_corpus
from evenlex import UserError
from internals import (
    LoadTask,
    algorithm_for,
    counts_budget,
    counts_load,
    hashes,
    load_config,
    sample,
    word_table,
)

ROOM = 400_000


def table_of(counts):
    words = pa.array([f"w{index}" for index in range(len(counts))], pa.large_string())
    return word_table(words, np.array(counts, np.int64))


def footprint(root):
    return algorithm_for(load_config(settings(root)).trainer).footprint


def budgeted(root, **changes):
    config = settings(root, **changes)
    config["trainer"]["memory"] = footprint(root).fixed + ROOM
    return config


def test_the_hash_never_changes():
    assert hashes(table_of([1, 1]), "salt").tolist() == [18025853504522106006, 677599428023008375]


@pytest.mark.parametrize(
    ("weight", "threshold"), [(1.0, 8), (0.3, 1), (2.5, 1), (0.7, 6), (3.0, 8)]
)
@pytest.mark.parametrize("count", [1, 3, 21])
def test_sampling_is_unbiased(count, weight, threshold):
    kept = sample(table_of([count] * 100_000), weight, threshold, "salt")["count"].to_numpy()
    assert kept.sum() == pytest.approx(100_000 * count * weight, rel=0.03)
    exact = count * weight
    assert set(kept) == ({threshold} if exact < threshold else {np.floor(exact), np.ceil(exact)})


def test_a_budget_is_used_but_not_exceeded_and_spares_small_languages(tmp_path):
    exact = write_corpus(tmp_path / "corpus", [("eng", 20), ("rus", 10)])
    exact |= write_corpus(tmp_path / "corpus", [("ell", 1)], lines=20)
    tables, thresholds = load(budgeted(tmp_path))
    counts = {language: as_counter(table) for language, table in tables.items()}
    assert thresholds.keys() == {"eng", "rus"} and counts["ell"] == exact["ell"]
    words = [word for counter in counts.values() for word in counter]
    cost = footprint(tmp_path).cost(len(words), len("".join(words).encode()), len("".join(words)))
    assert 0.7 * ROOM < cost < 1.05 * ROOM
    for language, threshold in thresholds.items():
        assert counts[language].total() == pytest.approx(exact[language].total(), rel=0.1)
        assert all(counts[language][w] == c for w, c in exact[language].items() if c >= threshold)


def test_thinning_depends_on_no_machine_path_or_layout(tmp_path, request, shard_bytes, monkeypatch):
    def thinned(root, workers):
        tables, thresholds = load(budgeted(root, workers=workers))
        return thresholds, {language: as_counter(table) for language, table in tables.items()}

    write_corpus(tmp_path / "a/corpus")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    first = thinned(tmp_path / "a", workers=1)
    request.getfixturevalue("cramped")
    shard_bytes(4000)
    monkeypatch.setattr(counts_load, "free_memory", lambda: 500 * 10**6)
    assert first[0] and first == thinned(tmp_path / "b", workers=5)


def test_the_manifest_records_thinning(tmp_path, expected, monkeypatch):
    monkeypatch.setattr(counts_budget, "LEAST_ROOM", 0)
    run = evenlex.train(budgeted(tmp_path))
    assert run.manifest["thinning"] == load(budgeted(tmp_path)).thresholds != {}
    assert evenlex.train(settings(tmp_path, "exact")).manifest["thinning"] == {}


def test_exact_training_that_cannot_fit_names_the_setting(tmp_path, expected, monkeypatch):
    monkeypatch.setattr(counts_load, "free_memory", lambda: 300 * 10**6)
    evenlex.train(settings(tmp_path, "a small corpus is always tried"))
    monkeypatch.setattr(counts_budget, "LEAST_ROOM", ROOM)
    with pytest.raises(UserError, match=r"Set trainer.memory=\d+MB") as refusal:
        evenlex.train(settings(tmp_path))
    evenlex.train(settings(tmp_path), re.findall(r"trainer.memory=\w+", str(refusal.value)))


@pytest.mark.parametrize("room", [ROOM, 10**12])
def test_a_budget_beyond_free_memory_is_refused_if_the_tables_need_it(
    tmp_path, room, shards_read, monkeypatch
):
    write_corpus(tmp_path / "corpus", [("eng", 20), ("rus", 10)])
    config, fixed = budgeted(tmp_path), footprint(tmp_path).fixed
    config["trainer"]["memory"] = fixed + room
    monkeypatch.setattr(counts_budget, "LEAST_ROOM", -(10**6))
    with monkeypatch.context() as patch:
        patch.setattr(counts_load, "free_memory", lambda: fixed + ROOM // 2)
        patch.delattr(LoadTask, "run")
        with pytest.raises(UserError, match=r"Under trainer.memory=.* needs about .* is free"):
            evenlex.train(config)
    shards_read.clear()
    monkeypatch.setattr(counts_load, "free_memory", lambda: fixed + 10 * ROOM)
    assert bool(evenlex.train(config).manifest["thinning"]) == (room == ROOM)
    assert not shards_read


def test_the_limit_on_symbols_lowers_no_budget_silently(tmp_path, expected, monkeypatch, capsys):
    monkeypatch.setattr(counts_budget, "MOST_SYMBOLS", 10_000)
    assert evenlex.train(settings(tmp_path), ["trainer.memory=1GB"]).manifest["thinning"]
    assert "less than trainer.memory" in capsys.readouterr().err


def test_a_hopeless_budget_is_refused_before_counting(tmp_path, expected, shards_read):
    with pytest.raises(UserError, match=r"Set it to \d+MB or more"):
        evenlex.train(settings(tmp_path), ["trainer.memory=100MB"])
    assert not shards_read
