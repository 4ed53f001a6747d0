import os
import random
import shutil

import pytest

from evenlex.config.source import Source
from evenlex.sources.plan import plan_shards
from sources.corpora import DOCUMENTS, encoded, load, plan, read, save


def documents(tag, count):
    draw = random.Random(tag)
    return [f"{tag} {i} {draw.randbytes(draw.randrange(90)).hex()}\n" for i in range(count)]


def size(texts):
    return sum(len(text.encode()) for text in texts)


@pytest.mark.parametrize("extension", ["txt", "parquet", "arrow", "feather", "jsonl", "jsonl.gz"])
def test_a_sample_is_capped_spread_and_fixed(extension):
    everything = set()
    for i in range(8):
        everything |= set(texts := documents(f"f{i}", 2000))
        save(f"d/big/{i}.{extension}", texts, group=100)
    save(f"d/small/0.{extension}")
    found = load("d/{language}", max_bytes="200kB")

    assert found["small"] == DOCUMENTS
    assert 180_000 < size(found["big"]) <= 200_000
    assert len(set(found["big"]) & everything) == len(found["big"])
    assert len({text.split()[0] for text in found["big"]}) == 8
    shutil.copytree("d", "moved")
    assert load("moved/{language}", 999, max_bytes="200kB") == found
    assert load("d/{language}", max_bytes="200kB", seed=1) != found


def test_a_sample_reaches_all_through_one_file():
    found = load(save("a.txt", documents("f", 20_000)), max_bytes=200_000)["und"]
    assert {int(text.split()[1]) // 4000 for text in found} == set(range(5))


def test_a_sample_of_files_smaller_than_its_windows():
    for i in range(200):
        save(f"d/{i}.txt", documents(f"f{i}", 20))
    assert 95_000 < size(load("d", max_bytes=100_000)["und"]) <= 100_000


def test_text_that_just_fits_is_kept_whole():
    texts = documents("f", 3000)
    assert load(save("a.txt", texts), max_bytes=size(texts)) == {"und": texts}


def test_identity_changes_with_anything_that_changes_the_sample():
    def identities(**settings):
        return {shard.identity["sample"] for shard in plan("d", **settings)}

    save("d/0.txt")
    seen = [identities(), identities(max_bytes=900), identities(max_bytes=901)]
    seen.append(identities(max_bytes=900, seed=1))
    save("d/1.txt")
    assert len(set().union(*seen, identities(max_bytes=900))) == 5


def test_a_sample_by_language_column():
    texts = documents("f", 10_000)
    save("a.parquet", {"text": texts, "lang": (["big"] * 49 + ["small"]) * 200}, group=500)
    found = load("a.parquet", language_column="lang", max_bytes=100_000)
    assert found["small"] == texts[49::50]
    assert size(found["big"]) == pytest.approx(100_000, rel=0.05)
    assert load("a.parquet", 999, language_column="lang", max_bytes=100_000) == found


def test_a_quota_is_shared_evenly_and_small_languages_pass_on_the_rest():
    for name, count in {"a": 9000, "b": 6000, "c": 3000, "tiny": 500, "free": 4000}.items():
        save(f"d/{name}.txt", documents(name, count))
    save("more.parquet", {"text": documents("m", 9000), "lang": ["a", "d"] * 4500})
    sources = [Source(path="d/{language}.txt"), Source(path="more.parquet", language_column="lang")]
    quotas = [(["a", "b", "d", "tiny", "absent"], 650_000), (["c"], 10**9)]
    found = read(plan_shards(sources, quotas=quotas))

    for name, count in {"c": 3000, "tiny": 500, "free": 4000}.items():
        assert found[name] == documents(name, count)
    share = (650_000 - size(found["tiny"])) / 3
    assert [size(found[name]) for name in "abd"] == pytest.approx([share] * 3, rel=0.04)
    assert read(plan_shards(sources, 9999, quotas)) == found


@pytest.mark.slow
@pytest.mark.parametrize("extension", ["txt", "parquet", "jsonl.zst"])
def test_a_sample_fetches_little_more_than_it_keeps(extension, bucket, s3_server):
    data = encoded(f"a.{extension}", [f"{os.urandom(400).hex()}\n" for _ in range(10_000)], 50)
    for i in range(8):
        save(f"{bucket}/{i}.{extension}", data)
    before = s3_server.bytes_sent
    kept = size(read(plan(bucket, max_bytes="8MB"))["und"])
    assert kept > 7.6e6
    assert s3_server.bytes_sent - before < 1.7 * kept


@pytest.mark.parametrize("extension", ["txt", "parquet", "arrow", "feather", "jsonl", "jsonl.gz"])
def test_a_sample_is_the_same_wherever_the_files_lie(extension, tmp_path):
    found = []
    for folder in ("d", f"memory://{tmp_path.name}"):
        save(f"{folder}/a.{extension}", documents("f", 8000), group=100)
        sources = [Source(path=folder, max_bytes=100_000), Source(path=folder, language="x")]
        found.append(read(plan_shards(sources, quotas=[(["x"], 70_000)])))
    assert found[0] == found[1]
    assert 90_000 < size(found[0]["und"]) <= 100_000


def test_weights_make_up_for_what_the_pilot_misjudges(monkeypatch):
    monkeypatch.setattr("evenlex.sources.sampling.PILOT_BYTES", 100_000)
    texts = {"first": documents("a", 1500), "big": documents("b", 9000), "small": DOCUMENTS}
    names = [name for name in texts for _ in texts[name]]
    save("a.jsonl.gz", {"text": [text for some in texts.values() for text in some], "lang": names})
    shards = plan("a.jsonl.gz", language_column="lang", max_bytes=200_000)
    kept = {name: size(found) for name, found in read(shards).items()}
    assert kept["big"] == size(texts["big"]) and kept["first"] < size(texts["first"]) / 2

    weighted = {name: n * shards[0].thinning.correction(name, n) for name, n in kept.items()}
    wanted = {name: min(200_000, size(some)) for name, some in texts.items()}
    assert weighted == pytest.approx(wanted, rel=0.1)
