"""The shipped configs train: the starter on its sample, and the others on stand-in data."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import evenlex
from commands import printed
from evenlex import UserError
from servers.hub import card
from sources.corpora import encoded, save

REPOSITORY = Path(__file__).parents[2]
STARTER = Path(evenlex.__file__).with_name("starter")
SMALL = ["trainer.vocab_size=600", "engine=local"]


def sample(part, language):
    return (STARTER / "sample" / part / f"{language}.txt").read_text().splitlines()


def stand_in(part, index):
    """The text of one of the sample's languages, to pose as another."""
    return sample(part, sorted(file.stem for file in STARTER.glob("sample/dev/*"))[index % 6])


def example(name):
    path = REPOSITORY / "configs" / name
    return str(path), yaml.safe_load(path.read_text())


def test_the_sample_is_lopsided_and_its_parts_are_distinct():
    languages = [file.stem for file in STARTER.glob("sample/corpus/*")]
    assert len(languages) >= 6 and len({name[-4:] for name in languages}) >= 4
    lines = {part: [sample(part, name) for name in languages] for part in ("corpus", "dev", "test")}
    assert len(set(map(len, lines["dev"]))) == len(set(map(len, lines["test"]))) == 1
    assert 2 * len(sample("corpus", "eng_Latn")) > sum(map(len, lines["corpus"]))
    everything = [line for part in lines.values() for text in part for line in text]
    assert len(set(everything)) == len(everything)


def test_init_overwrites_nothing():
    Path("evenlex.yaml").write_text("mine")
    with pytest.raises(UserError, match=r"evenlex\.yaml"):
        printed("init")
    assert (os.listdir(), Path("evenlex.yaml").read_text()) == (["evenlex.yaml"], "mine")


def test_the_starter_and_the_quickstart_give_the_same_tokenizer(tmp_path, monkeypatch):
    for _ in range(2):
        subprocess.run([sys.executable, "-m", "evenlex", "init"], check=True)
    run = evenlex.train("evenlex.yaml")
    assert run.manifest["warnings"] == []
    for figure in ("mean_cost", "worst_cost", "gini"):
        assert run.metrics[figure] < run.metrics["baseline"][figure]
    starter = run.tokenizer
    assert starter.get_vocab_size() == 1024
    monkeypatch.chdir(REPOSITORY)
    quickstart = evenlex.train("configs/quickstart.yaml", [f"output={tmp_path}/q"]).tokenizer
    assert quickstart.to_str() == starter.to_str()


@pytest.mark.slow
def test_fineweb2_with_flores(hub):
    path, config = example("fineweb2-flores.yaml")
    included = config["corpus"][0]["include"]
    subsets = [*included, "rus_Cyrl_removed", "und_Latn"]
    files = {"README.md": card({x: {"train": f"data/{x}/train/*"} for x in subsets})}
    for i, x in enumerate(subsets):
        columns = {"text": stand_in("corpus", i)[:40], "language": [x[:3]] * 40}
        files[f"data/{x}/train/000_00000.parquet"] = encoded("a.parquet", columns)
    hub.publish("datasets/HuggingFaceFW/fineweb-2", files)
    english = {
        "README.md": card(
            {"default": {"train": "data/*/*"}, "sample-10BT": {"train": "sample/10BT/*"}}
        ),
        "sample/10BT/000_00000.parquet": encoded("a.parquet", sample("corpus", "eng_Latn")),
    }
    hub.publish("datasets/HuggingFaceFW/fineweb", english)
    names = [*(x.replace("cmn_Hani", "cmn_Hans") for x in included), "eng_Latn"]
    flores = {"dev/xxx_Latn.jsonl": b"a language of one split only, which is never read"}
    for split, part in (("dev", "dev"), ("devtest", "test")):
        for i, x in enumerate(names):
            columns = {"id": list(range(12)), "text": stand_in(part, i)}
            flores[f"{split}/{x}.jsonl"] = encoded("a.jsonl", columns)
    hub.publish("datasets/openlanguagedata/flores_plus", flores)

    run = evenlex.train(path, SMALL)
    assert run.tokenizer.get_vocab_size() == 600
    assert sorted(run.manifest["languages"]) == sorted(names)


@pytest.mark.slow
def test_wikipedia(hub):
    path, config = example("wikipedia.yaml")
    subsets = [f"20231101.{x}" for x in (*config["corpus"][0]["include"], "no", "zh-min-nan")]
    files = {"README.md": card({x: {"train": f"{x}/train-*"} for x in subsets})}
    for i, x in enumerate(subsets):
        files[f"{x}/train-00000-of-00001.parquet"] = encoded("a.parquet", stand_in("corpus", i))
    hub.publish("datasets/wikimedia/wikipedia", files)

    run = evenlex.train(path, SMALL)
    assert run.tokenizer.get_vocab_size() == 600
    assert sorted(run.manifest["languages"]) == sorted(config["corpus"][0]["include"])


@pytest.mark.slow
def test_s3_parquet(bucket):
    text = Path(example("s3-parquet.yaml")[0]).read_text()
    Path("config.yaml").write_text(text.replace("s3://my-bucket", bucket))
    for x in ("eng_Latn", "hin_Deva"):
        save(f"{bucket}/corpus/{x}/part-0.parquet", sample("corpus", x))

    evenlex.train("config.yaml", SMALL)
    run = evenlex.open_run(f"{bucket}/tokenizers/v1")
    assert run.tokenizer.get_vocab_size() == 600
    assert sorted(run.manifest["languages"]) == ["eng_Latn", "hin_Deva"]
