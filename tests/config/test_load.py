import subprocess
import sys

import pytest

import evenlex
from evenlex import UserError
from internals import load_config

BASE = "output: out\ncorpus:\n  - path: data/{language}.txt\n"


def reading(function, folder):
    def call(text="", *overrides, encoding="utf-8"):
        (folder / "c.yaml").write_bytes((BASE + text).encode(encoding))
        return function(folder / "c.yaml", overrides)

    return call


@pytest.fixture
def load(tmp_path):
    return reading(load_config, tmp_path)


@pytest.fixture
def count(tmp_path):
    return reading(evenlex.count, tmp_path)


@pytest.mark.parametrize("written", ["100000", "100_000", "1e5", "1.0e+5", "1E5", '"100000"'])
def test_sizes_as_people_write_them(load, written):
    assert load(f"trainer: {{vocab_size: {written}}}").trainer.vocab_size == 100_000


@pytest.mark.parametrize(
    ("written", "size"),
    [("20 GB", 20 * 10**9), ("1.5gb", 15 * 10**8), ("4GiB", 2**32), ("2e9", 2e9)],
)
def test_byte_sizes(load, written, size):
    assert load(f"trainer: {{memory: {written}}}").trainer.memory == size


def test_names_that_yaml_would_reinterpret_stay_text(load):
    config = load("    language: no\ncounts: 2027-01-02", "corpus.0.path=007")
    assert (config.corpus[0].language, config.corpus[0].path) == ("no", "007")
    assert config.counts == "2027-01-02"
    assert load("trainer: {type: parity_bpe, ratio: {no: 1, on: 2}}").trainer.ratio == {
        "no": 1,
        "on": 2,
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(load, encoding):
    assert load("workers: 2\r\nengine: local\r\n", encoding=encoding) == load(
        "workers: 2\nengine: local"
    )


def test_overrides(load):
    config = load(
        "",
        "trainer.type=parity_bpe",
        "trainer.dev={language}.txt",
        "trainer.dev.text_column=a=b",
        "trainer.special_tokens=[<s>, </s>]",
        "tokenizer.normalizer={type: NFC}",
        "corpus.0.weight=0.5",
    )
    assert (config.trainer.dev.path, config.trainer.dev.text_column) == ("{language}.txt", "a=b")
    assert [token.content for token in config.trainer.special_tokens] == ["<s>", "</s>"]
    assert (config.tokenizer.normalizer, config.corpus[0].weight) == ({"type": "NFC"}, 0.5)


def test_null_takes_away_a_key_of_another_type_but_no_typo(load, count):
    parity = "trainer: {type: parity_bpe, dev: x}"
    assert load(parity, "trainer.type=bpe", "trainer.dev=null").trainer.type == "bpe"
    with pytest.raises(UserError, match="Did you mean dev"):
        count(parity, "trainer.devv=null")


def test_overrides_leave_the_callers_dict_alone():
    settings = {"output": "out", "corpus": [{"path": "a"}]}
    assert load_config(settings, ["corpus.0.path=b"]).corpus[0].path == "b"
    assert settings["corpus"] == [{"path": "a"}]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("trainer.vocabsize=5", "trainer.vocabsize: unknown key. Did you mean vocab_size?"),
        ("corpus.0.wieght=2", "corpus.0.wieght: unknown key. Did you mean weight?"),
        ("vocab_size=5", "vocab_size: unknown key here. It belongs under trainer."),
        ("trainer.alpha=2", "trainer.alpha: does not apply to type bpe, only to parity_bpe."),
        ("trainer.type=bep", "'bpe', 'wordpiece'"),
        ("trainer={type: parity_bpe, alpha: 3}", "alpha does not apply to variant balanced"),
        ("trainer={type: parity_bpe, groups: {a: [x], b: [x]}}", "groups list x twice"),
        ("trainer={type: parity_bpe, ratio: {x: 0}}", "trainer.ratio.x: Input should be greater"),
        ("trainer.vocab_size=1.5", "trainer.vocab_size: Input should be a valid integer"),
        ("trainer.vocab_size=true", "trainer.vocab_size: expected a number"),
        ("trainer.memory=lots", "trainer.memory: expected a size such as"),
        ("corpus.3.path=x", "a list of 1"),
        ("workers", "Write key.path=value"),
    ],
)
def test_mistakes_name_the_key_and_the_fix(count, change, message):
    with pytest.raises(UserError) as error:
        count("", change)
    assert message in str(error.value)


def test_broken_yaml_gives_the_line_but_not_its_text(count):
    with pytest.raises(UserError, match="line 4") as error:
        count("evaluate: {path: s3://key:hunter2@b/{language}.txt}")
    assert "hunter2" not in str(error.value)
    with pytest.raises(UserError, match=r"line 4.*output is repeated"):
        count("output: other")


def test_a_missing_or_empty_file(tmp_path):
    with pytest.raises(UserError, match=r"none\.yaml"):
        evenlex.count(tmp_path / "none.yaml")
    (tmp_path / "empty.yaml").touch()
    with pytest.raises(UserError, match="holds no settings"):
        evenlex.count(tmp_path / "empty.yaml")


@pytest.mark.parametrize(
    ("trainer", "dev", "message"),
    [
        ({"variant": "base"}, [], "neither a dev set nor a ratio for de, fr"),
        ({"ratio": {"de": 1, "fra": 1}}, [], "ratio names fra.*Did you mean fr"),
        ({"ratio": {"de": 1}}, ["de", "fr"], "both cover de"),
        ({"groups": {"g": ["de", "frr"]}}, ["de", "fr"], "Did you mean fr"),
        ({"groups": {"de": ["fr"]}}, ["de", "fr"], "has the name of a language"),
        ({"groups": {"g": ["de"]}, "protect": {"de": 0}}, ["de", "fr"], "Name the group, g"),
        ({"protect": {"en": 0}}, ["de", "fr"], "trainer.protect names en"),
    ],
)
def test_every_language_needs_one_target(trainer, dev, message):
    config = load_config(
        {"output": "o", "corpus": "c", "trainer": {"type": "parity_bpe", **trainer}}
    )
    with pytest.raises(UserError, match=message):
        config.trainer.check_languages(["de", "fr"], dev)


@pytest.mark.parametrize(
    ("arguments", "status"), [(["--help"], 0), (["train", "c.yaml", "x=1"], 2)]
)
def test_help_and_config_errors_import_nothing_heavy(load, tmp_path, arguments, status):
    load()
    command = [sys.executable, "-X", "importtime", "-m", "evenlex", *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert (result.returncode, "typer" in imported) == (status, True)
    assert not imported & {"numba", "numpy", "polars", "pyarrow", "ray", "datasets"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trainer:\n\xa0\xa0vocab_size: 300", r"line 5, column 1, .*U\+00A0 NO-BREAK SPACE"),
        ("trainer:\r\n\tvocab_size: 300", r"line 5, column 1, .*U\+0009 TAB"),
        ("# a\xa0b\nworkers:\u30002", r"line 5, column 9, .*U\+3000 IDEOGRAPHIC SPACE"),
        ("engine: local\u200b", r"line 4, column 14, .*U\+200B ZERO WIDTH SPACE.*Delete it"),
        ("trainer: {special_tokens: [<s>,\xa0</s>]}", r"line 4, column 32, .*U\+00A0"),
        ("counts: tables\u200b", r"line 4, column 15, .*U\+200B"),
        ("\ufeffworkers: 2", r"line 4, column 1, .*U\+FEFF"),
        ("workers: 2\n\x1a", r"line 5, column 1, .*U\+001A"),
    ],
)
def test_an_invisible_cause_is_named(count, text, message):
    with pytest.raises(UserError, match=message):
        count(text)


def test_an_invisible_character_in_an_override(count):
    with pytest.raises(UserError, match=r"engine: .*U\+200B"):
        count("", "engine=local\u200b")


def test_invisible_characters_that_do_no_harm(load, count):
    text = "counts: a\u200cb  # c\xa0d\n"
    assert load(text).counts == "a\u200cb"
    assert load('counts: "a\xa0"').counts == "a\xa0"
    with pytest.raises(UserError, match="Did you mean workers"):
        count(text + "worker: 2")
