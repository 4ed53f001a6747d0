import pickle
import subprocess
import sys

import pytest
from datasets import Dataset, DatasetDict, load_dataset_builder

import evenlex
from evenlex import UserError
from internals import Source, imports
from servers.hub import card
from sources.corpora import DOCUMENTS, encoded, load, plan, read, save

CLEAN = {"und": DOCUMENTS}


def repository(languages):
    splits = ("train", "test")
    subsets = {f"v1.{x}": {split: f"data/{x}/{split}-*" for split in splits} for x in languages}
    names = [f"data/{x}/{split}-0.parquet" for x in languages for split in splits]
    return {"README.md": card(subsets)} | {name: encoded(name, [name]) for name in names}


def test_a_hub_data_set_is_pinned_to_a_commit(hub):
    first = hub.publish("datasets/org/corpus", repository(["fr", "no"]))
    shards = plan(dataset="org/corpus", subset="v1.{language}")
    by_path = plan("hf://datasets/org/corpus/data/{language}/train-*.parquet")
    hub.publish("datasets/org/corpus", repository(["de"]))

    expected = {x: [f"data/{x}/train-0.parquet"] for x in ("fr", "no")}
    assert read(shards) == read(by_path) == expected
    assert all(first in shard.identity["url"] for shard in shards + by_path)
    assert list(load(dataset="org/corpus", subset="v1.{language}")) == ["de"]
    assert load(dataset="org/corpus", subset="v1.fr", split="test", revision=first) == {
        "und": ["data/fr/test-0.parquet"]
    }


def test_many_subsets_take_one_paged_listing(hub):
    languages = [f"l{i:03}" for i in range(400)]
    hub.publish("datasets/org/corpus", repository(languages))
    shards = plan(dataset="org/corpus", subset="v1.{language}")
    assert [shard.language for shard in shards] == languages
    assert sum("/tree/" in path for _, path in hub.requests) < 10


def test_a_hub_data_set_without_a_card(hub):
    names = ("data/train-00000-of-00001.parquet", "data/test-00000-of-00001.parquet")
    hub.publish("datasets/org/bare", {name: encoded(name, [name]) for name in names})
    assert load(dataset="org/bare") == {"und": [names[0]]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dataset": "org/absent"}, "org/absent.*not found"),
        ({"dataset": "corpus"}, "neither a folder nor a Hub name"),
        ({"revision": "v9"}, "v9.*not found"),
        ({}, "no default subset. Set subset to one of v1.fr, v1.no"),
        ({"subset": "v1.fra"}, "Did you mean v1.fr"),
        ({"subset": "v1.fr", "split": "dev"}, "no split dev, only train, test"),
    ],
)
def test_mistakes(hub, settings, message):
    hub.publish("datasets/org/corpus", repository(["fr", "no"]))
    with pytest.raises(UserError, match=message):
        plan(**{"dataset": "org/corpus", **settings})


def test_a_gated_data_set(hub, monkeypatch):
    hub.publish("datasets/org/gated", repository(["fr"]), token="hf_letmein")
    with pytest.raises(UserError, match="HF_TOKEN"):
        load(dataset="org/gated")
    monkeypatch.setenv("HF_TOKEN", "hf_letmein")
    shards = plan(dataset="org/gated")
    assert read(shards) == {"und": ["data/fr/train-0.parquet"]}
    assert b"letmein" not in pickle.dumps(shards)


@pytest.mark.parametrize(
    "names",
    [
        ["a.jsonl", "more/b.jsonl"],
        ["train/a.jsonl.gz", "train/b.jsonl.gz", "test/a.jsonl.gz"],
        ["my_train_1.parquet", "validation.parquet", "notes.txt"],
        ["data/train-00000-of-00002.parquet", "data/train-00001-of-00002.parquet", "x.parquet"],
    ],
)
def test_a_folder_gives_the_files_that_datasets_reads(names, tmp_path):
    for name in names:
        save(f"folder/{name}")
    builder = load_dataset_builder("folder", cache_dir=str(tmp_path / "cache"))
    files = [shard.file.url for shard in plan(dataset="folder")]
    assert files == sorted(builder.config.data_files["train"])


def test_a_folder_with_a_card():
    for name, content in repository(["fr", "no"]).items():
        save(f"folder/{name}", content)
    assert list(load(dataset="folder", subset="v1.{language}", exclude="fr")) == ["no"]


def test_save_to_disk():
    dataset = Dataset.from_dict({"text": DOCUMENTS})
    dataset.save_to_disk("one", num_shards=3)
    Dataset.load_from_disk("one").map(lambda row: {"text": "a cached transform"})
    DatasetDict(train=dataset, test=dataset.select([1])).save_to_disk("both")
    assert load(dataset="one", shard_bytes=900) == load(dataset="both") == load("one") == CLEAN
    assert load(dataset="both", split="test") == {"und": DOCUMENTS[1:2]}


def test_dataset_objects():
    dataset = Dataset.from_dict({"text": DOCUMENTS, "lang": ["a", "b"] * 150})
    shuffled = dataset.shuffle(0).with_format("numpy")
    shards = plan(dataset=shuffled, shard_bytes=900)
    assert (
        read(shards) == read(pickle.loads(pickle.dumps(shards))) == {"und": list(shuffled["text"])}
    )
    assert len(pickle.dumps(shards[0])) < dataset.data.nbytes / 4
    assert shards[0].identity != plan(dataset=dataset)[0].identity
    assert load(dataset=DatasetDict(train=dataset), language_column="lang")["b"] == DOCUMENTS[1::2]
    assert 500 < len("".join(load(dataset=dataset, max_bytes=1000)["und"]).encode()) <= 1000
    assert Source.model_validate(dataset).model_dump(mode="json")["dataset"] == "<Dataset>"
    with pytest.raises(UserError, match="no column body, only text, lang"):
        plan(dataset=dataset, text_column="body")
    with pytest.raises(UserError, match="streamed"):
        plan(dataset=dataset.to_iterable_dataset())


def test_a_dataset_object_trains_as_its_file_does():
    def trained(source, output):
        config = {"output": output, "corpus": [source], "trainer": {"vocab_size": 280}}
        return evenlex.train(config).tokenizer.to_str()

    assert trained(Dataset.from_dict({"text": DOCUMENTS}), "a") == trained(save("a.txt"), "b")


@pytest.mark.slow
def test_local_files_need_no_heavy_imports():
    save("d/en.txt")
    save("d/de.parquet")
    code = imports("Source", "read_parallel") + (
        "import sys\n"
        "read_parallel(Source(path='d/{language}.*'))\n"
        "print({'datasets', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
