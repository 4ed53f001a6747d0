"""Every mistake that spoils a parity tokenizer is refused or named by `train`, and by `check`."""

import unicodedata
from pathlib import Path

import pytest

import evenlex
from assessment.invented import LANGUAGES, lines, project, write
from commands import check_warnings

RATIOS = dict(zip(LANGUAGES, (1, 1, 2.6, 1.8, 1), strict=True))


class Project:
    def __init__(self, folder, how):
        self.folder, self.how = folder, how
        self.config = project(folder, variant=how.replace("check", "base"), vocab_size=1000) | {
            "evaluate": None
        }

    def put(self, part, language, text):
        write(self.folder / part / f"{language}.txt", text)

    def use_ratios(self, ratios):
        self.config["trainer"] |= {"dev": None, "ratio": ratios}

    def warnings(self):
        if self.how == "check":
            return check_warnings(self.config)
        return evenlex.train(self.config).manifest["warnings"]

    def says(self, *words):
        return any(all(word in warning for word in words) for warning in self.warnings())


@pytest.fixture(params=["balanced", "base", "window", "check"])
def run(request, tmp_path):
    return Project(tmp_path, request.param)


def test_clean_data_raises_no_alarm(run):
    assert run.warnings() == []


def test_clean_data_with_ratios_raises_no_alarm(run):
    run.use_ratios(RATIOS)
    assert run.warnings() == []


def test_dev_sets_swapped_within_a_script(run):
    run.put("dev", "aaa_Latn", lines("bbb_Latn", 100, "dev"))
    run.put("dev", "bbb_Latn", lines("aaa_Latn", 100, "dev"))
    assert run.says("of aaa_Latn", "dev set reads like bbb_Latn")
    assert run.says("of bbb_Latn", "dev set reads like aaa_Latn")


def test_dev_set_in_another_script(run):
    run.put("dev", "ccc_Deva", lines("ddd_Cyrl", 100, "dev"))
    assert run.says("dev set of ccc_Deva is in Cyrillic script")


@pytest.mark.parametrize("count", [0, 50])
def test_dev_set_empty_or_short(run, count):
    run.put("dev", "bbb_Latn", lines("bbb_Latn", count, "dev"))
    with pytest.raises(evenlex.UserError, match="bbb_Latn"):
        run.warnings()


def test_dev_set_misaligned_halfway(run):
    text = lines("ddd_Cyrl", 101, "dev")
    run.put("dev", "ddd_Cyrl", text[:52] + text[53:])
    assert run.says("misaligned", "in ddd_Cyrl (lines 51 to 100).")


def test_dev_set_inside_the_corpus(run):
    run.put("corpus", "aaa_Latn", lines("aaa_Latn", 400, "corpus") + lines("aaa_Latn", 100, "dev"))
    assert run.says("dev set of aaa_Latn overlaps its corpus")


def test_corpus_of_another_language_of_the_run(run):
    run.put("corpus", "aaa_Latn", lines("eng_Latn", 400, "other"))
    assert run.says("of aaa_Latn", "corpus reads like eng_Latn")


def test_corpus_of_a_language_outside_the_run(run):
    run.put("corpus", "aaa_Latn", lines("zzz_Latn", 400, "corpus"))
    assert run.says("corpus and dev set of aaa_Latn seem to be different languages")


@pytest.mark.parametrize(
    ("victim", "words"),
    [("aaa_Latn", "aaa_Latn and eng_Latn read like one"), ("ccc_Deva", "ccc_Deva is in Latin")],
)
def test_corpus_mislabelled_with_no_dev_sets(run, victim, words):
    run.use_ratios(RATIOS)
    run.put("corpus", victim, lines("eng_Latn", 400, "other"))
    assert run.says(words)


@pytest.mark.parametrize("preset", ["o200k", "gpt2"])
def test_dev_set_decomposed(run, preset):
    text = [unicodedata.normalize("NFD", line) for line in lines("bbb_Latn", 100, "dev")]
    run.put("dev", "bbb_Latn", text)
    run.config["tokenizer"] = {"preset": preset}
    assert run.says("dev set of bbb_Latn is in another Unicode form", "NFC")
    run.config["tokenizer"]["normalizer"] = {"type": "NFC"}
    run.config["output"] += "-mended"
    assert not run.says("another Unicode form")


def test_equal_ratios_across_scripts(run):
    run.use_ratios(dict.fromkeys(LANGUAGES, 1))
    assert run.says("ratios are equal", "ccc_Deva takes 3.0 bytes")


def test_equal_ratios_across_groups(tmp_path):
    run = Project(tmp_path, "base")
    run.use_ratios({"west": 1, "east": 1})
    run.config["trainer"]["groups"] = {"west": [*LANGUAGES[:2]], "east": [*LANGUAGES[2:]]}
    assert run.says("ratios are equal")


def test_neither_dev_sets_nor_ratios(run):
    run.use_ratios(None)
    if run.how == "balanced":
        assert run.warnings() == []
    else:
        with pytest.raises(evenlex.UserError, match="ratio"):
            run.warnings()


@pytest.mark.parametrize("copies", [1, 50])
def test_corpus_of_twenty_lines(run, copies):
    run.put("corpus", "ddd_Cyrl", lines("ddd_Cyrl", 20, "corpus") * copies)
    assert run.says("corpus of ddd_Cyrl is tiny")


@pytest.mark.parametrize("count", [1, 300])
def test_file_names_for_text(run, count):
    run.put("corpus", "eng_Latn", [f"s3://data/eng/train/{n:05}.parquet" for n in range(count)])
    assert run.says("corpus of eng_Latn holds file names")


def test_split_that_cuts_at_marks(run):
    run.config["tokenizer"] = {"preset": "gpt2"}
    assert run.says("cuts the words of ccc_Deva")


def test_unseen_bytes_survive(tmp_path):
    tokenizer = evenlex.train(project(tmp_path) | {"evaluate": None}).tokenizer
    assert tokenizer.decode(tokenizer.encode("ሰላም 😀\0").ids) == "ሰላም 😀\0"


def test_natural_languages_under_any_names(tmp_path):
    sample = Path(evenlex.__file__).parent / "starter/sample"
    dev = {"path": f"{sample}/dev/{{language}}.txt"}
    config = {
        "output": tmp_path,
        "corpus": f"{sample}/corpus/{{language}}.txt",
        "trainer": {"type": "parity_bpe", "vocab_size": 1024, "dev": dev},
    }
    assert check_warnings(config) == []
    dev["aliases"] = {"deu_Latn": "spa_Latn", "spa_Latn": "deu_Latn"}
    german, spanish = check_warnings(config)
    assert "reads like spa_Latn" in german
    assert "reads like deu_Latn" in spanish
