"""Large data sets on the Hub: few requests, and none past its limit."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import evenlex
from internals import imports, storage
from servers import fineweb
from sources.corpora import DOCUMENTS, encoded, plan, read

WATCHED = f"""
import json, re, sys, threading, time
from pathlib import Path
{imports("NO_QUOTAS", "Plan", "by_language", "load_config", "read_samples")}

def watch():
    while not time.sleep(0.05):
        threads.append(threading.active_count())

config = load_config(dict(output="run", corpus=json.loads(sys.argv[2])))
threads, start = [], time.perf_counter()
threading.Thread(target=watch, daemon=True).start()
if sys.argv[1] == "check":
    samples = [own for own in read_samples(config.corpus, NO_QUOTAS).values() if own.nbytes]
else:
    plan = Plan(config.corpus)
    samples = plan.samples(by_language(plan.shards), None)
peak = int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024
print(json.dumps([len(samples), time.perf_counter() - start, peak, max(threads)]))
"""
FINEWEB = {"dataset": "o/fineweb", "subset": "{language}", "max_bytes": "2GB"}


@pytest.fixture
def files(hub):
    """Of a data set in the shape of FineWeb-2. With `-s`, its tests print the manual's figures."""
    found = fineweb.files()
    assert len(found) > 9000 and max(len(getattr(f, "footer", ())) for f in found.values()) >= 2.4e6
    hub.publish("datasets/o/fineweb", found)
    hub.delay = 0.05
    return found


def test_neighbouring_row_groups_come_in_one_request(hub):
    columns = {"text": DOCUMENTS, "lang": ["a", "b"] * 150, "other": list(range(300))}
    hub.publish("datasets/o/d", {"a.parquet": encoded("a.parquet", columns, group=3)})
    shards = plan("hf://datasets/o/d/a.parquet", language_column="lang")
    hub.counts.clear()
    assert read(shards) == {"a": DOCUMENTS[::2], "b": DOCUMENTS[1::2]}
    assert (hub.counts["resolvers"], hub.counts["api"]) == (1, 0)


def test_threads_ask_the_api_nothing(hub):
    hub.publish("datasets/o/d", {f"{i}.txt": b"%d\n" % i for i in range(40)})
    shards = plan("hf://datasets/o/d/*.txt")
    hub.counts.clear()
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda shard: read([shard])["und"][0], shards)
    assert sorted(map(int, found)) == list(range(40))
    assert not hub.counts["api"]


@pytest.mark.slow
def test_workers_pause_together_before_the_limit(hub):
    commit = hub.publish("datasets/o/d", {"a.gz": b"0123456789"})
    hub.limits["resolvers"], hub.window = 100, 4
    script = f"""
{imports("storage")}
file = storage.open_file(storage.File("hf://datasets/o/d@{commit}/a.gz", 10, ""))
for i in range(100):
    file.seek(i % 10)
    assert file.read(1) == b"%d" % (i % 10)
"""
    command = [sys.executable, "-c", script]
    workers = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for _ in range(3)]
    notes = "".join(worker.communicate(timeout=120)[1] for worker in workers)
    assert [worker.returncode for worker in workers] == [0] * 3, notes
    assert (hub.counts["resolvers"], hub.counts["refused"]) == (300, 0)


@pytest.mark.slow
def test_a_spent_limit_is_waited_out_however_short_the_patience(hub, monkeypatch):
    monkeypatch.setenv("EVENLEX_STORE_PATIENCE", "0")
    commit = hub.publish("datasets/o/d", {"a.gz": b"0123456789"})
    hub.limits["resolvers"], hub.window = 5, 2
    while hub.admit("resolvers")[0]:  # as another program of the account would
        pass
    file = storage.File(f"hf://datasets/o/d@{commit}/a.gz", 10, "")
    assert storage.open_file(file).read() == b"0123456789"
    assert hub.counts["refused"] <= 2


def test_tables_of_the_first_release_open_but_its_samples_are_not_reused(hub):
    """It made `first-samples` from this commit, which is the same wherever the test runs."""
    hub.publish("datasets/o/d", {f"{name}.txt": encoded("a.txt", DOCUMENTS) for name in "ab"})
    shutil.copytree(Path(__file__).parent / "inputs/first-samples", "old")
    corpus = [{"path": f"hf://datasets/o/d/{name}.txt", "language": name} for name in "ab"]
    corpus[1]["max_bytes"] = 2000
    old = evenlex.open_run("old")
    counts = old.counts
    words = counts.filter(language="b")["count"].sum()
    assert words == old.manifest["languages"]["b"]["words"] > 0

    found = evenlex.count({"output": "new", "counts": "old/counts", "corpus": corpus})
    assert {table["language"]: table["reused"] for table in found["tables"]} == {
        "a": True,
        "b": False,
    }
    assert evenlex.open_run("old").counts.equals(counts)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "requests", "memory"), [("plan", 600, 1e9), ("check", 2000, 1.5e9)]
)
def test_a_hundred_large_languages_cost_little(step, requests, memory, hub, files):
    source = FINEWEB | {"include": [fineweb.language(rank) for rank in range(1, 101)]}
    command = [sys.executable, "-c", WATCHED, step, json.dumps(source)]
    samples, seconds, peak, threads = json.loads(subprocess.check_output(command, timeout=600))
    print(f"\n{step}: {seconds:.1f} s, {peak / 1e6:.0f} MB, {threads} threads, {hub.counts}")
    assert samples == 100 and peak < memory and threads < 50
    assert hub.counts["api"] < 100 and hub.counts["resolvers"] < requests


@pytest.mark.slow
def test_a_gigabyte_takes_under_a_hundred_requests(hub, files):
    some = [fineweb.language(rank) for rank in (1, 20, 70, 100)]  # in windows, thinned, and whole
    found = evenlex.count({"output": "run", "corpus": [FINEWEB | {"include": some}]})["languages"]
    for name in some:
        size = sum(file.text_bytes for path, file in files.items() if f"{name}/train" in path)
        assert found[name]["bytes"] == (size if size < 2e9 else pytest.approx(2e9, rel=0.1))
    gigabytes = sum(figures["bytes"] for figures in found.values()) / 1e9
    print(f"Read {gigabytes:.2f} GB: {hub.counts}")
    assert (hub.counts["api"] + hub.counts["resolvers"]) / gigabytes < 100
    assert not hub.counts["refused"]
