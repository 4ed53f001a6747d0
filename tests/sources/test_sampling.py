"""Samples with `max_bytes`, and the quotas of groups."""

import os
import random
from collections import Counter
from itertools import chain

import pytest

import evenlex
from cluster.corpora import finish, model_files, saved, start
from internals import (
    Plan,
    Source,
    algorithm_for,
    counts_corpus,
    counts_tasks,
    load_config,
    plan_shards,
    sources_sampling,
    storage,
)
from sources.corpora import DOCUMENTS, encoded, load, plan, read, save

KINDS = ["txt", "txt.gz", "jsonl", "jsonl.zst", "csv", "parquet", "arrow", "feather"]
WORDS = random.Random(0).randbytes(50_000).hex()


def documents(tag, count, length=180):
    draw = random.Random(tag)
    starts = [draw.randrange(len(WORDS) - length) for _ in range(count)]
    return [f"{tag} {i} {WORDS[at : at + draw.randrange(length)]}\n" for i, at in enumerate(starts)]


def size(texts):
    return sum(len(text.encode()) for text in texts)


def bytes_by_tag(texts):
    found = Counter()
    for text in texts:
        found[text.split()[0]] += len(text)
    return found


def about(nbytes):
    return pytest.approx(nbytes, rel=0.1)


def count(source, **settings):
    """The bytes that a run reads of each language."""
    found = evenlex.count({"output": "run", "corpus": [source], "workers": 2, **settings})
    return {name: figures["bytes"] for name, figures in found["languages"].items()}


@pytest.fixture(params=["whole", "in windows"])
def either_way(request, monkeypatch):
    """Small languages are read whole. The second time, they are treated as large ones are."""
    if request.param == "in windows":
        monkeypatch.setattr(sources_sampling, "SMALL_LANGUAGE", 0)


@pytest.fixture
def opened(monkeypatch):
    urls, open_file = [], storage.open_file
    monkeypatch.setattr(storage, "open_file", lambda f: urls.append(f.url) or open_file(f))
    return urls


@pytest.mark.parametrize("extension", KINDS)
def test_a_sample_depends_on_the_data_and_the_seed_alone(extension, either_way, tmp_path):
    everything = set()
    for i in range(4):
        everything |= set(texts := documents(f"f{i}", 2000))
        save(f"d/big/{i}.{extension}", texts, group=20)
        save(f"memory://{tmp_path.name}/big/{i}.{extension}", texts, group=20)
    save(f"d/small/0.{extension}")
    found = load("d/{language}", max_bytes="200kB")

    assert found.pop("small") == DOCUMENTS
    assert size(found["big"]) == about(200_000)
    assert len(set(found["big"]) & everything) == len(found["big"])
    assert load(f"memory://{tmp_path.name}/{{language}}", 999, max_bytes="200kB") == found
    assert load("d/big", max_bytes="200kB", seed=1)["und"] != found["big"]


@pytest.mark.parametrize("group", [25, 10**6])
@pytest.mark.parametrize("extension", KINDS)
def test_each_topic_of_a_sorted_file_gets_its_share(extension, group, either_way):
    texts = [text for topic in range(8) for text in documents(f"t{topic}", 2000)]
    found = load(save(f"a.{extension}", texts, group), max_bytes=160_000)["und"]
    assert size(found) == about(160_000)
    assert list(bytes_by_tag(found).values()) == pytest.approx([20_000] * 8, rel=0.3)


def test_windows_do_not_fall_in_step_with_equal_files(either_way):
    texts = [text for topic in range(8) for text in documents(f"t{topic}", 100)]
    for i in range(sources_sampling.WINDOWS):
        save(f"d/{i}.txt", texts)
    found = bytes_by_tag(load("d", max_bytes=160_000)["und"])
    assert list(found.values()) == pytest.approx([20_000] * 8, rel=0.35)


@pytest.mark.parametrize("extension", ["txt", "jsonl.gz", "parquet"])
def test_long_documents_get_their_share(extension):
    texts = documents("short", 20_000) + [f"long {i} {WORDS[:50_000]}\n" for i in range(40)]
    random.Random(0).shuffle(texts)
    save(f"a.{extension}", texts, 10**6)
    for seed in range(3):
        found = bytes_by_tag(load(f"a.{extension}", max_bytes=500_000, seed=seed)["und"])
        assert found.total() == about(500_000)
        assert found["long"] == pytest.approx(250_000, abs=105_000)


@pytest.mark.parametrize("extension", ["txt", "parquet"])
def test_every_byte_has_the_same_chance(extension, either_way):
    """Whatever its document's length and place, and however its file is stored."""
    texts = {"start": documents("start", 500), "long": documents("long", 20, 5000)}
    texts["end"] = documents("end", 500)
    save(f"d/a.{extension}", [text for some in texts.values() for text in some], 10)
    texts["packed"] = [f"packed {i} {'ab ' * 30}\n" for i in range(500)]
    save("d/b.txt.gz", texts["packed"])
    found = Counter()
    for seed in range(25):
        found += bytes_by_tag(load("d", max_bytes=50_000, seed=seed)["und"])
    rate = found.total() / sum(map(size, texts.values()))
    assert found == pytest.approx({tag: rate * size(texts[tag]) for tag in texts}, rel=0.15)


@pytest.mark.parametrize("seed", range(12))
def test_a_quota_is_met_within_a_tenth_or_one_document(seed, either_way):
    draw, texts = random.Random(seed), []
    for i in range(draw.choice([1, 3, 20])):
        lengths = [draw.choice([2, 40, 40, 300]) for _ in range(draw.choice([1, 30, 400]))]
        lengths += [draw.choice([5000, 90_000]) for _ in range(draw.randrange(3))]
        filler = draw.choice([WORDS, "a" * len(WORDS)])
        texts += (some := [f"{i} {j} {filler[:length]}\n" for j, length in enumerate(lengths)])
        save(f"d/{i}.{draw.choice(KINDS)}", some, draw.choice([5, 10**6]))
    for cap in (1, size(texts) // 100 + 1, size(texts) // 5, size(texts) * 3 // 4):
        found = load("d", max_bytes=cap, seed=seed)["und"]
        assert len(set(found)) == len(found)
        assert -cap / 10 <= size(found) - cap <= max(cap / 10, *map(len, found))
    assert sorted(load("d", max_bytes=size(texts), seed=seed)["und"]) == sorted(texts)


@pytest.mark.parametrize("extension", ["txt.gz", "jsonl.zst", "parquet"])
@pytest.mark.parametrize("others", [1, 20])
def test_files_that_compress_unlike_each_other(extension, others, either_way):
    texts = ["the same line again and again\n"] * 30_000
    save(f"d/packed.{extension}", texts, 10**6)
    for i in range(others):
        texts += (some := documents(f"f{i}", 6000 // others))
        save(f"d/{i}.{extension}", some, 10**6)
    assert count({"path": "d", "max_bytes": size(texts) + 1}) == {"und": size(texts)}
    assert count({"path": "d", "max_bytes": 300_000}) == {"und": about(300_000)}


@pytest.mark.parametrize("extension", ["jsonl", "jsonl.gz", "parquet"])
def test_a_file_sorted_by_its_language_column(extension):
    texts = {"first": documents("a", 1500), "big": documents("b", 9000), "small": DOCUMENTS}
    texts["last"] = documents("c", 3000)
    columns = {"text": [*chain(*texts.values())], "lang": [n for n in texts for _ in texts[n]]}
    source = {"path": save(f"a.{extension}", columns), "language_column": "lang"}
    found = load(**source, max_bytes=200_000)

    assert found["first"] == texts["first"] and found["small"] == texts["small"]
    assert [size(found["big"]), size(found["last"])] == [about(200_000)] * 2
    assert {int(text.split()[1]) // 1000 for text in found["big"]} == set(range(9))
    assert count(source | {"max_bytes": 200_000}) == {n: size(found[n]) for n in found}


def test_no_weight_stands_in_for_text():
    rows = {
        "text": ["cd e"] * 2000 + ["ab ab ab a"] * 20_000,
        "lang": ["x"] * 2000 + ["y"] * 20_000,
    }
    source = {"path": save("a.jsonl.gz", rows), "language_column": "lang", "max_bytes": 20_000}
    run = evenlex.train({"output": "run", "corpus": [source], "trainer": {"num_merges": 1}})
    read = run.manifest["languages"]["y"]
    assert read["bytes"] == about(20_000)
    assert run.merges["count"].to_list() == [3 * read["rows"]]


def test_a_sample_of_a_dataset_object(either_way):
    from datasets import Dataset

    texts = [text for topic in range(8) for text in documents(f"t{topic}", 1000)]
    found = load(dataset=Dataset.from_dict({"text": texts}), max_bytes=160_000)["und"]
    assert len(set(found)) == len(found)
    assert list(bytes_by_tag(found).values()) == pytest.approx([20_000] * 8, rel=0.3)


def test_a_quota_is_shared_evenly_and_small_languages_pass_on_the_rest(either_way):
    counts = {"a_Latn": 9000, "b_Latn": 6000, "c": 3000, "tiny_Latn": 500, "free": 4000}
    for name, rows in counts.items():
        save(f"d/{name}.txt.gz", documents(name, rows))
    save("m.parquet", {"text": documents("m", 9000), "lang": ["a_Latn"] * 4500 + ["d_Latn"] * 4500})
    groups = {"latin": {"languages": ["*_Latn"], "max_bytes": 650_000}}
    groups["other"] = {"languages": ["c"], "max_bytes": size(documents("c", 3000))}
    corpus = ["d/{language}.txt.gz", {"path": "m.parquet", "language_column": "lang"}]
    trainer = {"type": "parity_bpe", "groups": groups, "ratio": {"*": 1}}
    config = load_config({"output": "run", "corpus": corpus, "trainer": trainer})
    found = read(plan_shards(config.corpus, quotas=algorithm_for(config.trainer).quotas))

    for name in ("c", "tiny_Latn", "free"):
        assert sorted(found[name]) == sorted(documents(name, counts[name]))
    share = (650_000 - size(found["tiny_Latn"])) / 3
    assert [size(found[f"{name}_Latn"]) for name in "abd"] == [about(share)] * 3
    assert bytes_by_tag(found["a_Latn"])["m"] == pytest.approx(share / 3, rel=0.2)
    assert count(None, corpus=corpus, trainer=trainer) == {n: size(found[n]) for n in found}


def test_the_name_of_a_sample_covers_all_that_changes_it():
    def names(**settings):
        return {shard.identity["sample"] for shard in Plan([Source(path="d", **settings)]).shards}

    save("d/0.txt")
    seen = [names(), names(max_bytes=900), names(max_bytes=901), names(max_bytes=900, seed=1)]
    save("d/1.txt")
    assert len(set().union(*seen, names(max_bytes=900))) == 5


def test_a_stopped_sample_resumes_and_a_stored_one_opens_no_file(opened, monkeypatch):
    save("d/a.parquet", ["the same line again and again\n"] * 30_000, 10**6)
    source = {"path": "d", "max_bytes": 100_000}
    expected = count(source, output="undisturbed")
    with monkeypatch.context() as stopping:
        stopping.setattr(counts_corpus, "reduce_tables", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            count(source)
    monkeypatch.setattr(counts_tasks, "read_shard", None)
    assert count(source) == expected == {"und": about(100_000)}
    opened.clear()
    assert count(source) == expected and not opened


@pytest.mark.parametrize("extension", ["txt.gz", "parquet"])
def test_of_many_files_few_more_are_opened_than_the_sample_holds(extension, opened):
    data = encoded(f"a.{extension}", texts := documents("f", 40), 10**6)
    for i in range(600):
        save(f"d/{i:03}.{extension}", data)
    assert count({"path": "d", "max_bytes": 60 * size(texts)}) == {"und": about(60 * size(texts))}
    assert (
        len(set(opened)) <= 60 + sources_sampling.FEWEST_WINDOWS + sources_sampling.FILES_PROBED + 6
    )


@pytest.mark.parametrize("extension", ["jsonl", "json.gz", "parquet", "arrow", "feather"])
def test_a_plan_opens_few_of_many_large_files(extension, opened):
    data = encoded(f"a.{extension}", DOCUMENTS)
    for i in range(100):
        save(f"d/{i}.{extension}", data)
    shards = plan("d", 4000)
    assert len(set(opened)) <= 64
    assert read(shards) == {"und": DOCUMENTS * 100}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("extension", "files"), [("txt", 8), ("parquet", 8), ("txt.zst", 400), ("jsonl.zst", 400)]
)
def test_a_sample_fetches_little_more_than_it_keeps(extension, files, bucket, s3_server):
    texts = [f"{os.urandom(400).hex()}\n" for _ in range(80_000 // files)]
    data = encoded(f"a.{extension}", texts, 50)
    for i in range(files):
        save(f"{bucket}/{i}.{extension}", data)
    before = s3_server.bytes_sent
    assert count({"path": bucket, "max_bytes": "12MB"}) == {"und": about(12e6)}
    # A look at a JSON file's layout takes its first block, which is all of these small files.
    times = 2 if "json" in extension else 1
    assert s3_server.bytes_sent - before < times * 1.4 * 12e6 * len(data) / size(texts)


@pytest.mark.slow
def test_ray_draws_the_same_samples(tmp_path):
    for i in range(sources_sampling.MANY_FILES + 1):
        save(f"d/many/{i}.txt.gz", documents(f"f{i}", 100))
    save("m.parquet", {"text": documents("m", 6000), "lang": ["a"] * 4000 + ["b"] * 2000})
    corpus = [{"path": f"{tmp_path}/d/{{language}}", "max_bytes": 100_000}]
    corpus += [{"path": f"{tmp_path}/m.parquet", "language_column": "lang"}]
    trainer = {"type": "parity_bpe", "num_merges": 50, "ratio": {"both": 1, "many": 1}}
    trainer["groups"] = {"both": {"languages": ["a", "b"], "max_bytes": 200_000}}
    config = {"output": "here", "corpus": corpus, "trainer": trainer, "workers": 1}
    here = evenlex.train(config)
    alone = {"RAY_TMPDIR": f"{os.environ['RAY_TMPDIR']}/own"}  # out of sight of other clusters
    finish(start("train", saved(config, tmp_path), "output=ray", "engine=ray", env=alone))
    there = evenlex.open_run("ray")
    assert "ray" in there.manifest["versions"]
    assert [read["bytes"] for read in there.manifest["languages"].values()] == [about(100_000)] * 3
    assert there.counts.equals(here.counts) and model_files(there) == model_files(here)
