"""A job that is submitted to a cluster of separate hosts gives a local run's bytes."""

import os
import shutil
import sys
import time

import pytest

import evenlex
from cluster.corpora import (
    assert_same,
    finish,
    model_files,
    sentences,
    settings,
    wait_until,
    write_corpus,
)
from hosts.deployment import BUCKET, STARTUP_SECONDS, Deployment
from hosts.network import Network

CAN_RUN = sys.platform == "linux" and os.geteuid() == 0 and all(map(shutil.which, ["ip", "minio"]))
pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(900),
    pytest.mark.skipif(not CAN_RUN, reason="needs root, iproute2 and MinIO: see .ci/run"),
]


def config(root, inputs, **changes):
    trainer = {"type": "parity_bpe", "vocab_size": 300, "dev": f"{inputs}/dev/{{language}}.txt"}
    return settings(root, trainer=trainer, **changes)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """The inputs' folder, their counts, and the model files of a run on this machine."""
    root = tmp_path_factory.mktemp("inputs")
    counts = write_corpus(root / "corpus", lines=1000)
    (root / "dev").mkdir()
    for language in counts:
        (root / f"dev/{language}.txt").write_text("\n".join(sentences(language, 20, "dev")))
    return root, counts, model_files(evenlex.train(config(root, root)))


@pytest.fixture
def hosts(local, tmp_path):
    """The corpus is in the store, and the dev set is on the laptop alone."""
    with Network(tmp_path) as network:
        hosts = Deployment(network)
        for name in ("corpus", "dev"):
            shutil.copytree(local[0] / name, hosts.laptop.disk / name)
        hosts.copy("put", "corpus", f"{BUCKET}/corpus")
        yield hosts


def submitted(hosts, workers, meanwhile=lambda: None):
    """The `submit` command, once so many workers each have a task."""
    job = hosts.submit(config(BUCKET, ".", engine="auto", workers=None))

    def all_are_busy():
        assert job.poll() is None, job.communicate()
        meanwhile()
        time.sleep(0.2)
        return len(hosts.busy_workers()) == workers

    wait_until(all_are_busy, 2 * STARTUP_SECONDS)
    return job


def with_workers(hosts, workers):
    hosts.start_head()
    for number in range(workers):
        hosts.add_worker(f"worker{number}")
    return submitted(hosts, workers)


def assert_same_as_local(hosts, local):
    _, counts, files = local
    hosts.copy("get", f"{BUCKET}/run", "run")
    assert_same(hosts.laptop.disk / "run", files, counts)


def test_two_workers(hosts, local):
    job = with_workers(hosts, 2)
    hosts.open_store()
    assert "Trying it again" not in finish(job)[1]
    assert_same_as_local(hosts, local)


def test_one_worker_is_cut_off_for_a_minute_and_another_for_good(hosts, local):
    """`finish` waits less than the seven minutes that Ray by itself takes to give up a task."""
    job = with_workers(hosts, 3)
    _, returning, lost = hosts.workers
    hosts.network.cut_off(returning)
    hosts.network.cut_off(lost)
    hosts.open_store()
    time.sleep(60)
    hosts.network.connect(returning)
    assert "Trying it again" in finish(job)[1]
    wait_until(lambda: returning not in hosts.busy_workers())  # what it writes must do no harm
    assert_same_as_local(hosts, local)


def test_the_autoscaler_grows_a_cluster_from_no_workers(hosts, local):
    hosts.start_head(autoscaling=True)
    job = submitted(hosts, 2, meanwhile=hosts.add_ordered_workers)
    hosts.open_store()
    assert "no CPUs yet" in finish(job)[1]
    assert_same_as_local(hosts, local)
