import errno
import itertools
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import evenlex
from cluster.corpora import (
    assert_same,
    finish,
    model_files,
    run_counts,
    saved,
    sentences,
    settings,
    start,
    wait_until,
    write_corpus,
)
from evenlex import UserError
from internals import load_tokenizer, outputs_publish, run_stages, storage_local
from places import files_under, write_file

OTHER = ["trainer.vocab_size=200"]


def write_dev(root, lengths):
    for language, length in lengths.items():
        text = "\n".join(sentences(language, length, "dev"))
        write_file(f"{root}/dev/{language}.txt", text.encode())
    return {"type": "parity_bpe", "variant": "base", "dev": f"{root}/dev/{{language}}.txt"}


@pytest.mark.parametrize(("workers", "size"), [(2, 10**6), (5, 900)])
def test_any_workers_and_shards_give_the_same_bytes(
    tmp_path, expected, reference, shard_bytes, workers, size
):
    shard_bytes(size)
    assert model_files(evenlex.train(settings(tmp_path, workers=workers))) == reference


def test_a_moved_run_reads_back(tmp_path, expected):
    evenlex.train(settings(tmp_path))
    run = evenlex.open_run((tmp_path / "run").rename(tmp_path / "moved [1]"))
    assert run.tokenizer.get_vocab_size() == 300 == run.manifest["model"]["vocab_size"]
    assert len(run.merges) == run.manifest["model"]["merges"] and run.metrics is None
    assert run_counts(run) == expected
    assert run.manifest["languages"]["ell"] == {
        "rows": 100,
        "skipped_rows": 0,
        "bytes": (tmp_path / "corpus/ell/0.txt").stat().st_size,
        "words": 1200,
        "distinct_words": len(expected["ell"]),
    }
    for name in (run.url, f"{run.url}/tokenizer.json"):
        assert load_tokenizer(name).to_str() == run.tokenizer.to_str()


def test_a_finished_run_is_replaced_only_on_request(tmp_path, expected, shards_read):
    first = evenlex.train(settings(tmp_path))
    shutil.rmtree(tmp_path / "run/counts")
    shards_read.clear()
    assert evenlex.train(settings(tmp_path, workers=3)) == first
    with pytest.raises(UserError, match="--overwrite"):
        evenlex.train(settings(tmp_path), OTHER)
    write_corpus(tmp_path / "corpus", [("ell", 2)])
    with pytest.raises(UserError, match="--overwrite"):
        evenlex.train(settings(tmp_path))
    assert not shards_read and evenlex.open_run(first.url) == first
    evenlex.train(settings(tmp_path, trainer={"type": "wordlevel"}), overwrite=True)
    assert evenlex.open_run(first.url).merges is None
    assert not (tmp_path / "run/merges.parquet").exists()


def test_changed_dev_text_makes_a_different_run(tmp_path, expected):
    trainer = write_dev(tmp_path, dict.fromkeys(expected, 9)) | {"vocab_size": 200}
    evenlex.train(settings(tmp_path, trainer=trainer))
    write_dev(tmp_path, dict.fromkeys(expected, 10))
    with pytest.raises(UserError, match="other settings or data"):
        evenlex.train(settings(tmp_path, trainer=trainer))


@pytest.mark.parametrize("name", ["tokenizer.json", "manifest.json"])
def test_files_that_are_not_ours_are_kept(tmp_path, expected, name):
    write_file(f"{tmp_path}/run/{name}", b'{"precious": 1}')
    with pytest.raises(UserError, match="--overwrite"):
        evenlex.train(settings(tmp_path))
    assert (tmp_path / "run" / name).read_bytes() == b'{"precious": 1}'


def test_a_changed_file_is_noticed(tmp_path, expected):
    evenlex.train(settings(tmp_path))
    (tmp_path / "run/merges.parquet").write_bytes(b"changed")
    for read in (evenlex.open_run, load_tokenizer):
        with pytest.raises(UserError, match=r"merges.parquet .* checksum"):
            read(tmp_path / "run")


def test_a_run_replaced_while_it_is_read_comes_back_whole(tmp_path, expected, monkeypatch):
    evenlex.train(settings(tmp_path))

    def replace_first(path, read=storage_local.read):
        if path.endswith("merges.parquet"):
            monkeypatch.undo()
            evenlex.train(settings(tmp_path), OTHER, overwrite=True)
        return read(path)

    monkeypatch.setattr(storage_local, "read", replace_first)
    run = evenlex.open_run(tmp_path / "run")
    assert run.tokenizer.get_vocab_size() == 200
    assert len(run.merges) == run.manifest["model"]["merges"]


@pytest.mark.parametrize("overrides", [[], OTHER])
def test_two_runs_at_once_leave_one_whole_run(tmp_path, expected, monkeypatch, overrides):
    together = threading.Barrier(2, timeout=60)

    def publish_together(*arguments):
        together.wait()
        return outputs_publish.publish(*arguments)

    monkeypatch.setattr(run_stages, "publish", publish_together)
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(evenlex.train, settings(tmp_path, workers=workers), changes)
            for workers, changes in ((2, []), (5, overrides))
        ]
    failures = [run.exception() for run in runs if run.exception()]
    assert [type(failure) for failure in failures] == [UserError] * len(overrides)
    stored = evenlex.open_run(tmp_path / "run")
    assert all(run.exception() or run.result() == stored for run in runs)
    assert run_counts(stored) == expected


def test_a_disk_that_fills_at_any_write_loses_nothing(tmp_path, expected, reference, monkeypatch):
    """Deleting fails too from then on, so that this is also a kill between any two writes."""
    threads = threading.active_count()
    for allowed in itertools.count():
        config, changes = settings(tmp_path, f"run{allowed}"), itertools.count()

        def failing(change, changes=changes, allowed=allowed):
            def attempt(*arguments):
                if next(changes) >= allowed:
                    raise OSError(errno.ENOSPC, "No space left on device")
                return change(*arguments)

            return attempt

        with monkeypatch.context() as patch:
            patch.setattr(storage_local, "write", failing(storage_local.write))
            patch.setattr(storage_local, "remove", failing(storage_local.remove))
            try:
                evenlex.train(config)
                break
            except UserError as error:
                assert "Free some space" in str(error)
            wait_until(lambda: threading.active_count() <= threads)
        run = evenlex.train(config)
        assert_same(run.url, reference, expected)
        assert ".writing" not in files_under(run.url)
    assert allowed > 20


@pytest.mark.parametrize(
    ("lengths", "message"),
    [({"ell": 5, "eng": 5}, "rus"), ({"ell": 5, "eng": 5, "rus": 3}, "rus has 3 lines")],
)
def test_bad_dev_sets_are_refused_before_counting(
    tmp_path, expected, shards_read, lengths, message
):
    with pytest.raises(UserError, match=message):
        evenlex.train(settings(tmp_path, trainer=write_dev(tmp_path, lengths)))
    assert not shards_read


@pytest.mark.parametrize("text", [b"", b" \n\n"])
def test_an_empty_language_is_refused_by_name(tmp_path, expected, shards_read, text):
    write_file(f"{tmp_path}/corpus/xho/0.txt", text)
    with pytest.raises(UserError, match="xho has no words"):
        evenlex.train(settings(tmp_path))
    assert bool(shards_read) == bool(text)


def test_the_commands(tmp_path, expected):
    config = saved(settings(tmp_path), tmp_path)
    assert "no finished run" in finish(start("show", tmp_path / "run"), status=2)[1]
    assert "3 languages: 1,100 rows" in finish(start("count", config))[0]
    summary, log = finish(start("train", config, *OTHER, env={"PYTHONPROFILEIMPORTTIME": "1"}))
    assert "bpe, 200 tokens" in summary and "3 of 3 tables reused" in summary
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert imported & {"numpy", "polars", "pandas", "ray", "datasets"} == {
        "numpy",
        "polars",
    }
    assert finish(start("show", tmp_path / "run"))[0] == summary
    manifest = json.loads(finish(start("show", tmp_path / "run", "--json"))[0])
    assert manifest["config"]["trainer"]["vocab_size"] == 200
