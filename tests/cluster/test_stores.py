"""Stores as they really are: with policies, without some features, and slow to answer."""

import json
import os
import re
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import pytest
from s3fs import S3FileSystem

import evenlex
from cluster.corpora import assert_same, model_files, settings
from evenlex import UserError
from internals import Table, commit, storage

PAGE = Path(__file__).parents[2] / "docs/storage.md"
OTHER = ["trainer.vocab_size=200"]


@pytest.fixture
def restrict(bucket, s3_server, monkeypatch):
    """Go on under the manual's policy, less some actions."""
    if not s3_server.is_minio:
        pytest.skip("moto enforces no policy")

    def under_policy(*without):
        [text] = re.findall(r"```json\n(.*?)```", PAGE.read_text("utf-8"), re.S)
        policy = json.loads(text.replace(":::bucket", f":::{bucket.removeprefix('s3://')}"))
        for statement in policy["Statement"]:
            statement["Action"] = sorted(set(statement["Action"]) - set(without))
        policy["Statement"] = [entry for entry in policy["Statement"] if entry["Action"]]
        for name, value in s3_server.credentials(policy).items():
            monkeypatch.setenv(name, value)
        S3FileSystem.clear_instance_cache()

    return under_policy


def names(folder):
    return {file.url.removeprefix(f"{folder}/") for file in storage.list_files(folder)}


def partial_files(folder, count):
    with ThreadPoolExecutor(8) as pool:
        urls = [f"{folder}/{number}.partial" for number in range(count)]
        list(pool.map(storage.write_bytes, urls, [b"x"] * count))


def assert_works(config, reference, stored):
    run = assert_same(evenlex.train(config).url, reference, stored)
    with pytest.raises(UserError, match="other settings"):
        evenlex.train(config, OTHER)
    assert evenlex.train(config, OTHER, overwrite=True).tokenizer.get_vocab_size() == 200
    assert {name for name in names(run.url) if "counts/" not in name} == {
        *run.files,
        "manifest.json",
    }


@pytest.mark.slow
def test_the_policy_in_the_manual_is_enough(bucket, stored, reference, restrict, shard_bytes):
    shard_bytes(2000)
    restrict()
    assert_works(settings(bucket, "runs/a"), reference, stored)


@pytest.mark.parametrize("action", ["ListBucket", "GetObject", "PutObject", "DeleteObject"])
def test_a_missing_permission_is_named_before_the_corpus_is_listed(
    bucket, restrict, s3_server, action
):
    restrict(f"s3:{action}")
    s3_server.requests.clear()
    for overwrite in (False, True):
        with pytest.raises(UserError, match=f"runs/a.*s3:{action}"):
            evenlex.train(settings(bucket, "runs/a"), overwrite=overwrite)
    assert not any("corpus" in path for _, path in s3_server.requests)
    restrict()
    assert not names(bucket)


@pytest.mark.parametrize("command", [evenlex.train, evenlex.count])
def test_counts_that_cannot_be_written_stop_the_counting(
    bucket, stored, restrict, shards_read, command
):
    restrict()
    with pytest.raises(UserError, match=r"elsewhere.*s3:"):
        command(settings(bucket, "runs/a", counts=f"{bucket}/elsewhere"))
    assert not shards_read


def test_a_local_output_that_cannot_be_written(tmp_path, expected, shards_read):
    (tmp_path / "file").write_text("precious")
    with pytest.raises(UserError, match=r"Cannot write .*file/run"):
        evenlex.train(settings(tmp_path, "file/run", counts=f"{tmp_path}/counts"))
    assert not shards_read and sorted(os.listdir(tmp_path)) == ["corpus", "file"]


@pytest.mark.slow
def test_reading_is_enough_for_what_is_finished(bucket, stored, reference, restrict, tmp_path):
    """Even beside what a run without DeleteObject has left."""
    config = settings(bucket, "runs/a")
    run = evenlex.train(config)
    storage.write_bytes(f"{run.url}/.writing", run.manifest["id"].encode())
    partial_files(f"{run.url}/counts/{run.manifest['tables'][0]['name']}", 2)
    restrict("s3:PutObject", "s3:DeleteObject")
    assert evenlex.train(config) == run
    own = evenlex.train(config, [f"output={tmp_path}/own", f"counts={run.url}/counts"])
    assert model_files(own) == reference


def test_a_refused_bulk_delete_is_an_error(bucket, restrict):
    partial_files(f"{bucket}/runs/table", 3)
    restrict("s3:DeleteObject")
    with pytest.raises(UserError, match="s3:DeleteObject"):
        commit(Table(f"{bucket}/runs/table", [], {}))
    with pytest.raises(UserError, match="s3:DeleteObject"):
        storage.remove(f"{bucket}/runs")


def test_deletes_that_have_no_effect_are_noticed(bucket, s3_server):
    s3_server.lacks = {"real deletes", "bulk deletes"}
    with pytest.raises(UserError, match="still there"):
        evenlex.train(settings(bucket))


@pytest.mark.slow
@pytest.mark.parametrize("feature", ["conditional writes", "bulk deletes"])
def test_a_store_that_answers_501(bucket, stored, reference, s3_server, shard_bytes, feature):
    shard_bytes(2000)
    s3_server.lacks = {feature}
    assert_works(settings(bucket), reference, stored)


def test_a_claim_holds_without_conditional_writes(bucket, s3_server):
    s3_server.lacks = {"conditional writes"}
    for _ in range(2):
        storage.write_bytes(f"{bucket}/claim", b"first", exclusive=True)
    with pytest.raises(storage.Exists):
        storage.write_bytes(f"{bucket}/claim", b"second", exclusive=True)
    assert storage.read_bytes(f"{bucket}/claim") == b"first"


@pytest.mark.slow
def test_partial_tables_go_a_thousand_to_a_request(bucket, s3_server):
    partial_files(f"{bucket}/table", 2100)
    s3_server.requests.clear()
    commit(Table(f"{bucket}/table", [], {}))
    assert Counter(method for method, _ in s3_server.requests) == {"PUT": 1, "GET": 4, "POST": 3}
    assert names(bucket) == {"table/table.json"}


def test_a_read_and_a_listing_take_one_request_each(bucket, s3_server):
    storage.write_bytes(f"{bucket}/counts/a/b", b"b")
    s3_server.requests.clear()
    assert [storage.read_if_there(f"{bucket}/counts/a/{name}") for name in "bc"] == [b"b", None]
    assert [names(f"{bucket}/counts/{name}") for name in "ac"] == [{"b"}, set()]
    assert len(s3_server.requests) == 4


@pytest.mark.parametrize(("given", "at_once"), [({}, 40), ({"max_pool_connections": 2}, 2)])
def test_every_waiting_thread_has_a_connection(bucket, s3_server, monkeypatch, given, at_once):
    monkeypatch.setitem(fsspec.config.conf, "s3", {"config_kwargs": given})
    together, waiting, seen = threading.Barrier(at_once, timeout=20), [], []

    def wait_for_the_others(*_):
        waiting.append(None)
        seen.append(len(waiting))
        together.wait()
        waiting.pop()

    monkeypatch.setenv("EVENLEX_STORE_PATIENCE", "0")
    s3_server.refuse = wait_for_the_others
    with ThreadPoolExecutor(40) as pool:
        assert not any(pool.map(storage.read_if_there, [f"{bucket}/a"] * 40))
    assert max(seen) == at_once


@pytest.mark.slow
def test_a_run_in_a_bucket_hands_over_its_transformers_tokenizer(bucket, stored, tmp_path):
    from transformers import AutoTokenizer

    evenlex.train(settings(bucket), ["trainer.eos_token=<end>"])
    run = evenlex.open_run(f"{bucket}/run")
    run.to_transformers().save_pretrained(tmp_path)
    for loaded in (run.to_transformers(), AutoTokenizer.from_pretrained(tmp_path)):
        assert loaded.eos_token == "<end>"
        assert loaded("tea ота<end>")["input_ids"] == run.tokenizer.encode("tea ота<end>").ids


def test_transformers_is_optional(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(UserError, match="pip install transformers"):
        evenlex.Run("run", {}, {}).to_transformers()
