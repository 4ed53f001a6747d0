"""An option that is given twice is taken twice, or refused."""

import json

import pytest
from typer.main import get_command

import evenlex
from cluster.corpora import saved, sentences, settings
from commands import invoke
from evenlex import UserError
from internals import application
from places import read_file, write_file


def test_every_option_that_takes_one_value_refuses_a_second():
    app, refused = application(), 0
    for name, command in get_command(app).commands.items():
        for option in command.params:
            if option.param_type_name == "option" and not (option.is_flag or option.multiple):
                result = invoke(name, option.opts[0], "1", option.opts[-1], "2")
                assert result.exit_code == 2 and "takes one value" in result.output
                refused += 1
    assert refused > 20


def test_a_setting_takes_one_value(tmp_path):
    result = invoke("train", saved(settings(tmp_path), tmp_path), "corpus=a.txt", "corpus=b.txt")
    assert result.exit_code == 2 and "corpus is given different values" in result.output


@pytest.mark.parametrize("cost", ["line", "byte"])
def test_every_text_is_evaluated(tmp_path, expected, cost):
    run = evenlex.train(settings(tmp_path))
    for part in range(2):
        for language in expected:
            text = "\n".join(sentences(language, 4 + part, part)).encode()
            write_file(f"{tmp_path}/test/{part}/{language}.txt", text)

    def figures(*patterns):
        texts = [f"--text={tmp_path}/test/{pattern}" for pattern in patterns]
        return json.loads(invoke("evaluate", run.url, "--json", "--cost", cost, *texts).stdout)

    parts = ("0/{language}.txt", "1/{language}.txt")
    assert figures(*parts) == figures("*/{language}.txt") != figures(parts[1])


def test_every_list_of_ignored_ids_counts(tmp_path, expected):
    run = evenlex.train(settings(tmp_path))
    flags = ["--ignore_ids", "5", "--ignore_ids", "6,7"]
    result = invoke("decode", "--model", run.url, *flags, input="5 6 7 8\n")
    assert result.stdout == run.tokenizer.id_to_token(8) + "\n"


def test_bpe_replaces_only_an_earlier_model(tmp_path, expected):
    run, data = evenlex.train(settings(tmp_path)), f"{tmp_path}/corpus/eng/0.txt"
    for taken in (f"{run.url}/tokenizer.json", f"{tmp_path}/corpus/eng/1.txt"):
        before = read_file(taken)
        with pytest.raises(UserError, match="would replace"):
            evenlex.BPE.train(data, taken, 50)
        assert read_file(taken) == before
    for size in (50, 60):
        assert evenlex.BPE.train(data, f"{tmp_path}/model", size).vocab_size() == size
