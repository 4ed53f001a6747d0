"""What `balanced` takes for a language's ratio, and wildcards in the settings of parity."""

from importlib.resources import files

import pytest
import yaml
from tokenizers import Tokenizer, models, pre_tokenizers

import evenlex
from assessment.invented import lines, write
from commands import invoke
from evenlex import UserError
from evenlex.trainers import BpeTrainer, ParityBpeTrainer

SAMPLE = files("evenlex") / "starter" / "sample"
CODE = ["def add(a, b):", "    return {'sum': a[0] + b[0]}"] * 40


def text(language, part="corpus"):
    return (SAMPLE / part / f"{language}.txt").read_text("utf-8").splitlines()


def config(folder, texts, dev=(), preset="o200k", **trainer):
    for name, own in texts.items():
        write(folder / "corpus" / f"{name}.txt", own)
    for name in dev:
        write(folder / "dev" / f"{name}.txt", text(name, "dev"))
        trainer["dev"] = f"{folder}/dev/{{language}}.txt"
    return {
        "output": f"{folder}/run",
        "corpus": f"{folder}/corpus/{{language}}.txt",
        "tokenizer": {"preset": preset},
        "trainer": {"type": "parity_bpe", "num_merges": 300, **trainer},
    }


def model(*arguments, **options):
    return evenlex.train(config(*arguments, **options)).manifest["model"]


def named(*languages):
    return {name: text(name) for name in languages}


def test_languages_are_found_by_the_names_people_use(tmp_path):
    hindi, latin = text("hin_Deva"), text("spa_Latn")
    expected = {
        "hin_Deva": (hindi, "table hin_Deva"),
        "hi": (hindi, "table hin_Deva"),
        "hin": (hindi, "table hin_Deva"),
        "pt-BR": (latin, "table por_Latn"),
        "english": (text("eng_Latn"), "table eng_Latn"),
        "cmn_Hani": (text("cmn_Hani"), "table zho_Hans"),
        "fas_Arab": (lines("x_Arab", 50, "corpus"), "table pes_Arab"),
        "fil_Latn": (latin, "table tgl_Latn"),
        "forum": (text("rus_Cyrl"), "script Cyrl"),
        "python": (CODE, "code"),
        "code_sql": (["select name from users"], "code"),
    }
    ratios = model(tmp_path, {name: own for name, (own, _) in expected.items()})["ratios"]
    assert {name: ratios[name]["origin"] for name in expected} == {
        name: origin for name, (_, origin) in expected.items()
    }
    assert ratios["english"]["ratio"] == ratios["python"]["ratio"] == 1
    assert 2.3 < ratios["hi"]["ratio"] < 2.7 and 1.6 < ratios["forum"]["ratio"] < 2.1


def test_character_level_rules_count_characters(tmp_path):
    ratios = model(tmp_path, named("cmn_Hani", "hin_Deva"), preset="metaspace")["ratios"]
    assert 0.25 < ratios["cmn_Hani"]["ratio"] < 0.45 and 0.8 < ratios["hin_Deva"]["ratio"] < 1.2


def test_dev_text_wins_over_a_wildcard_and_the_most_specific_wildcard_over_others(tmp_path):
    texts = named("deu_Latn", "eng_Latn", "hin_Deva", "rus_Cyrl", "spa_Latn")
    ratio = {"*": 3, "*_Latn": 1.5, "rus_Cyrl": 2}
    ratios = model(tmp_path, texts, ["eng_Latn", "spa_Latn"], ratio=ratio)["ratios"]
    assert ratios.pop("eng_Latn") == {"ratio": 1, "origin": "dev set"}
    assert ratios.pop("spa_Latn")["origin"] == "dev set"
    assert {name: tuple(own.values()) for name, own in ratios.items()} == {
        "deu_Latn": (1.5, "given"),
        "hin_Deva": (3, "given"),
        "rus_Cyrl": (2, "given"),
    }


def test_a_group_takes_the_mean_of_its_members(tmp_path):
    texts = named("deu_Latn", "eng_Latn", "hin_Deva")
    ratios = model(tmp_path, texts, groups={"latin": ["*_Latn"]}, ratio={"deu_Latn": 2})["ratios"]
    assert ratios["latin"] == {"ratio": 1.5, "origin": "given, table eng_Latn"}


@pytest.mark.parametrize(
    "trainer", [{"ratio": {"*_Arab": 1}}, {"protect": {"*_Arab": 0}}, {"groups": {"g": ["*_Arab"]}}]
)
def test_an_entry_that_matches_nothing_is_refused(tmp_path, trainer):
    with pytest.raises(UserError, match=r"names \*_Arab, but the corpus has only"):
        model(tmp_path, named("eng_Latn", "hin_Deva"), **trainer)


def test_wildcards_that_are_equally_specific_are_refused(tmp_path):
    with pytest.raises(UserError, match="match eng_Latn equally well"):
        model(tmp_path, named("eng_Latn", "hin_Deva"), ratio={"eng_*": 1, "*Latn": 2})


@pytest.mark.parametrize(
    ("trainer", "limit"),
    [({}, 0.1), ({"protect": {"hin_Deva": 0.5}}, 0.1), ({"protect": {"eng*": 0.03}}, 0.03)],
)
def test_everyone_is_protected_against_standard_bpe(tmp_path, trainer, limit):
    texts = named("cmn_Hani", "hin_Deva", "rus_Cyrl") | {"eng_Latn": text("eng_Latn") * 10}

    def english(output, trainer):
        given = config(tmp_path, texts, **trainer) | {"output": f"{tmp_path}/{output}"}
        encoded = evenlex.train(given).tokenizer.encode("\n".join(text("eng_Latn")) + "\n")
        return len(encoded)

    most = english("standard", {"type": "bpe"}) * (1 + limit)
    assert english("protected", trainer) <= most < english("free", {"protect": None})


def test_check_says_where_each_ratio_comes_from(tmp_path):
    texts = named("eng_Latn", "hin_Deva", "rus_Cyrl")
    given = config(tmp_path, texts, ratio={"rus*": 1.75})
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(given))
    printed = invoke("check", tmp_path / "config.yaml").stdout
    rows = {line.split()[0]: " ".join(line.split()) for line in printed.splitlines() if line}
    assert "1.75 given" in rows["rus_Cyrl"] and "table hin_Deva" in rows["hin_Deva"]


@pytest.mark.parametrize(
    "settings",
    [
        {"variant": "balanced"},
        {"variant": "balanced", "protect": None, "groups": {"g": ["*_Latn"]}, "ratio": {"h*": 4}},
        {"variant": "balanced", "whole_characters": False, "require_support": False},
        {"whole_characters": True, "require_support": True},
    ],
)
def test_the_classes_take_the_settings_of_a_config(tmp_path, settings):
    texts = named("deu_Latn", "eng_Latn", "hin_Deva")
    kind = "parity_bpe" if "variant" in settings else "bpe"
    run = evenlex.train(config(tmp_path, texts, preset="gpt2", type=kind, **settings))
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    paths = {name: [f"{tmp_path}/corpus/{name}.txt"] for name in texts}
    if kind == "bpe":
        BpeTrainer(vocab_size=556, **settings).train(tokenizer, [f"{tmp_path}/corpus/*.txt"])
    else:
        ParityBpeTrainer(num_merges=300, **settings).train(tokenizer, paths)
    assert tokenizer.get_vocab() == run.tokenizer.get_vocab()
