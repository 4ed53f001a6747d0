import json
import threading
from collections import Counter
from itertools import chain
from types import SimpleNamespace

import polars as pl
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

import evenlex
from cluster.corpora import (
    as_counter,
    leftovers,
    loaded_counts,
    sentences,
    settings,
    stored_counts,
    write_corpus,
)
from evenlex import UserError
from evenlex.trainers import WordLevelTrainer
from internals import (
    Piece,
    add_tables,
    counts_corpus,
    counts_reduce,
    counts_store,
    counts_tasks,
    string_column,
    trainers_inputs,
    word_table,
)


@pytest.mark.parametrize(("workers", "size"), [(1, 10**6), (2, 10**6), (3, 2000), (7, 500)])
def test_counts_are_exact_for_any_workers_and_shards(
    tmp_path, expected, shard_bytes, workers, size
):
    shard_bytes(size)
    assert stored_counts(settings(tmp_path, workers=workers)) == expected
    assert not leftovers(tmp_path / "run/counts")


@pytest.mark.parametrize("include", [["eng"], None])
def test_a_small_local_count_reads_no_piece_back(
    tmp_path, expected, shard_bytes, monkeypatch, include
):
    shard_bytes(2000)
    config = settings(tmp_path, workers=3)
    config["corpus"][0] |= {"include": include} if include else {}
    wanted = {language: expected[language] for language in include or expected}
    with monkeypatch.context() as patch:
        patch.delattr(counts_store, "read_verified")
        assert loaded_counts(config) == wanted
    assert stored_counts(config) == wanted


def test_a_cramped_reduce_is_partitioned_and_exact(tmp_path, expected, cramped, monkeypatch):
    monkeypatch.setattr(counts_store, "GROUP_ROWS", 100)
    assert loaded_counts(settings(tmp_path)) == expected
    assert len(list(tmp_path.glob("run/counts/eng-*/*.parquet"))) > 4
    assert not leftovers(tmp_path / "run/counts")


def test_a_round_of_the_reduce_writes_files_in_proportion_to_those_it_reads():
    partials = [Piece(str(index), 100) for index in range(20_000)]
    planned = counts_reduce._tasks("folder", (), partials, limit=1000)
    assert [piece for task in planned for piece in task.pieces] == partials
    assert max(task.nbytes for task in planned) == 1000
    assert sum(task.splits for task in planned) <= 2 * len(partials)


def test_tables_sum_exactly():
    counters = [Counter(" ".join(sentences("rus", n, n)).split()) for n in (0, 1, 300, 500)]
    counters.append(Counter({"о": 2**52}))
    tables = [word_table(string_column(list(own)), list(own.values())) for own in counters]
    assert as_counter(add_tables(tables)) == sum(counters, Counter())


def test_many_workers_share_the_sum_of_one_language():
    pieces = [Piece(str(index), 10**7) for index in range(128)]
    for workers, expected_tasks in ((2, 1), (64, 16)):
        planned = []

        def run(stage, work, planned=planned):
            planned += work
            return ()

        engine = SimpleNamespace(workers=workers, run=run)
        counts_reduce.reduce_tables({"folder": counts_tasks.Counted(pieces)}, engine, 10**10)
        assert len(planned) == expected_tasks


def test_polars_reads_the_tables_as_they_are(tmp_path, expected):
    evenlex.count(settings(tmp_path))
    frame = pl.read_parquet(tmp_path / "run/counts/*/*.parquet")
    assert frame.schema == {"language": pl.String, "word": pl.String, "count": pl.Int64}
    assert sorted(frame.iter_rows()) == sorted(
        (language, *item) for language, words in expected.items() for item in words.items()
    )


@pytest.mark.parametrize("is_cramped", [False, True])
def test_a_column_may_name_the_language(tmp_path, shard_bytes, request, is_cramped):
    if is_cramped:
        request.getfixturevalue("cramped")
    shard_bytes(4000)
    names = ["a/b", "eng", "語"]
    rows = [(names[index % 3], text) for index, text in enumerate(sentences("eng", 200))]
    lines = [json.dumps({"lang": name, "text": text}) for name, text in [*rows, ("eng", None)]]
    (tmp_path / "mixed.jsonl").write_text("\n".join(lines))
    config = settings(
        tmp_path, corpus={"path": tmp_path / "mixed.jsonl", "language_column": "lang"}
    )
    assert loaded_counts(config) == {
        name: Counter(word for language, text in rows if language == name for word in text.split())
        for name in names
    }
    figures = evenlex.count(config)["languages"]["eng"]
    size = sum(len(text) for language, text in rows if language == "eng")
    assert (figures["rows"], figures["skipped_rows"], figures["bytes"]) == (67, 1, size)


def test_sources_of_a_language_are_weighted_and_summed(tmp_path, expected):
    every = {"path": f"{tmp_path}/corpus/{{language}}"}
    more = [{"path": f"{tmp_path}/corpus/{name}", "language": "eng"} for name in ("eng", "rus")]
    counts = loaded_counts(settings(tmp_path, corpus=[every, more[0] | {"weight": 2}, more[1]]))
    tripled = Counter({word: 3 * count for word, count in expected["eng"].items()})
    assert counts == expected | {"eng": tripled + expected["rus"]}
    assert len(list(tmp_path.glob("run/counts/*"))) == 4  # the two alike share a table


def test_ready_counts_are_summed_in_64_bits(tmp_path):
    rows = {"word": ["a b", "c", "a b", "", "none"], "count": [2**32, 1, 2**32, 5, 0]}
    pl.DataFrame(rows).write_parquet(tmp_path / "counts.parquet")
    source = {"path": tmp_path / "counts.parquet", "count_column": "count"}
    assert loaded_counts(settings(tmp_path, corpus=source)) == {"und": {"a b": 2**33, "c": 1}}
    with pytest.raises(UserError, match="beyond the limit"):
        loaded_counts(settings(tmp_path, corpus=source | {"weight": 1e10}))


def test_only_what_has_changed_is_counted_again(tmp_path, expected, shards_read, shard_bytes):
    def recounted(**changes):
        shards_read.clear()
        evenlex.count(settings(tmp_path, counts=f"{tmp_path}/counts", **changes))
        return {shard.language for shard in shards_read}

    (tmp_path / "corpus/rus").rename(tmp_path / "rus")
    assert recounted() == {"ell", "eng"}
    shard_bytes(700)
    assert recounted(output="elsewhere", workers=5, trainer={"vocab_size": 999}) == set()
    (tmp_path / "rus").rename(tmp_path / "corpus/rus")
    assert recounted() == {"rus"}
    write_corpus(tmp_path / "corpus", [("ell", 1)], lines=7)
    assert recounted() == {"ell"}
    assert recounted(tokenizer={"preset": "whitespace", "normalizer": {"type": "NFC"}}) == {
        *expected
    }


@pytest.mark.parametrize("workers_then", [1, 2, 5])
def test_a_resumed_count_skips_finished_shards(
    tmp_path, expected, shards_read, monkeypatch, workers_then
):
    def refuse_last(shard, read=counts_tasks.read_shard):
        if shard.language == "ell":
            raise UserError("stop")
        return read(shard)

    config = settings(tmp_path, workers=1)
    with monkeypatch.context() as patch, pytest.raises(UserError):
        patch.setattr(counts_tasks, "LARGEST_TASK", 13_000)
        patch.setattr(counts_tasks, "read_shard", refuse_last)
        evenlex.count(config)
    receipts = [path.stem.split("-")[1:] for path in tmp_path.glob("run/counts/*/*.receipt")]
    finished = sum(int(stop) - int(start) for start, stop in receipts)
    shards_read.clear()
    assert stored_counts(config | {"workers": workers_then}) == expected
    assert finished >= 4 and len(shards_read) <= 11 - finished


def test_overlapping_receipts_count_no_shard_twice(tmp_path, expected, monkeypatch):
    def stop(*_):
        raise UserError("stop")

    for workers in (2, 7):  # two runs that knew nothing of each other
        with monkeypatch.context() as patch, pytest.raises(UserError):
            patch.setattr(counts_corpus, "reduce_tables", stop)
            patch.setattr(counts_corpus, "file_names", lambda _: set())
            evenlex.count(settings(tmp_path, workers=workers))
    assert len(list(tmp_path.glob("run/counts/eng-*/*.receipt"))) > 8
    assert stored_counts(settings(tmp_path)) == expected


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("name", ["*.parquet", "table.json"])
@pytest.mark.parametrize("damage", [flip, lambda p: p.write_bytes(b""), lambda p: p.unlink()])
@pytest.mark.parametrize("step", [loaded_counts, evenlex.count])
def test_a_damaged_table_is_counted_again(tmp_path, expected, shards_read, name, damage, step):
    evenlex.count(settings(tmp_path))
    damage(next(tmp_path.glob(f"run/counts/rus-*/{name}")))
    shards_read.clear()
    step(settings(tmp_path))
    assert {shard.language for shard in shards_read} == {"rus"}
    assert loaded_counts(settings(tmp_path)) == expected


def test_storage_that_keeps_nothing_ends_in_an_error(tmp_path, expected, monkeypatch):
    monkeypatch.setattr(counts_store, "write_file", lambda *_: None)
    with pytest.raises(UserError, match="keep changing or vanishing"):
        loaded_counts(settings(tmp_path, trainer={"memory": "2GB"}))  # which holds no table


def test_a_column_with_too_many_languages_is_refused(tmp_path):
    pl.DataFrame({"text": "a", "id": [f"row{i}" for i in range(50_000)]}).write_parquet(
        tmp_path / "ids.parquet"
    )
    source = {"path": tmp_path / "ids.parquet", "language_column": "id"}
    with pytest.raises(UserError, match="10,000"):
        evenlex.count(settings(tmp_path, corpus=source))


@pytest.mark.filterwarnings("ignore:The corpus")
@pytest.mark.parametrize("batches", [0, 1, 9])
def test_documents_are_taken_by_the_calling_thread(batches, monkeypatch):
    monkeypatch.setattr(trainers_inputs, "BATCH_CHARACTERS", 1000)
    texts = [sentences("rus", 30, seed) for seed in range(batches)]

    def documents():
        for lines in texts:
            assert threading.current_thread() is threading.main_thread()
            yield lines

    tokenizer, counts = Tokenizer(models.WordLevel()), Counter(" ".join(chain(*texts)).split())
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    WordLevelTrainer(vocab_size=len(counts) or 1).train_from_iterator(tokenizer, documents())
    ranked = sorted(counts, key=lambda word: (-counts[word], word))
    assert tokenizer.get_vocab() == {word: index for index, word in enumerate(ranked)}
