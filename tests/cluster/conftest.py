from functools import partial

import pytest

import evenlex
from cluster.corpora import model_files, settings, write_corpus
from internals import Plan, counts_corpus, counts_tasks
from servers.hub import hub  # noqa: F401
from servers.s3 import bucket, s3_server  # noqa: F401


@pytest.fixture
def expected(tmp_path):
    """The counts of the corpus that this leaves in `tmp_path`."""
    return write_corpus(tmp_path / "corpus")


@pytest.fixture
def stored(bucket):  # noqa: F811
    """The same for the bucket."""
    return write_corpus(f"{bucket}/corpus")


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """The model files of an undisturbed local run on that corpus."""
    root = tmp_path_factory.mktemp("reference")
    write_corpus(root / "corpus")
    return model_files(evenlex.train(settings(root, workers=1)))


@pytest.fixture
def shard_bytes(monkeypatch):
    return lambda size: monkeypatch.setattr(counts_corpus, "Plan", partial(Plan, shard_bytes=size))


@pytest.fixture
def cramped(monkeypatch):
    """Counters are written out after every batch, and sums take several rounds."""
    monkeypatch.setattr(counts_corpus, "COUNTER_SHARE", 0)
    monkeypatch.setattr(counts_corpus, "SUM_SHARE", 0)


@pytest.fixture
def shards_read(monkeypatch):
    read, original = [], counts_tasks.read_shard
    monkeypatch.setattr(
        counts_tasks, "read_shard", lambda shard: read.append(shard) or original(shard)
    )
    return read
