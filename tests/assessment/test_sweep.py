import json
from collections import Counter
from pathlib import Path

import pytest
import yaml

import evenlex
from assessment.invented import LANGUAGES, lines, project
from commands import invoke
from evenlex.sweep import sweep
from internals import recipes

CONFIG = {
    "output": "out",
    "corpus": "{language}.txt",
    "trainer": {"type": "parity_bpe", "ratio": {"a": 1, "b": 1}},
    "evaluate": "test/{language}.txt",
}


def test_ordinary_runs_from_one_count(tmp_path):
    config = project(tmp_path)
    found = sweep(config, ["trainer.vocab_size=400,500", "trainer.variant=base,window"])
    runs = {name: evenlex.open_run(url) for name, url in found.runs.items()}
    counted = [
        any(not table["reused"] for table in run.manifest["tables"]) for run in runs.values()
    ]
    assert counted == [True, False, False, False]

    alone = evenlex.train(
        config, [f"output={tmp_path}/alone", "trainer.vocab_size=500", "trainer.variant=window"]
    )
    assert runs["vocab_size=500 variant=window"].files == alone.files
    assert list(found.results) == [*runs, "Standard BPE, 400", "Standard BPE, 500"]
    assert found.results["Standard BPE, 500"] == alone.metrics["baseline"]
    assert json.loads((tmp_path / "run/sweep.json").read_text()) == found.results
    page = Path(found.report).read_text()
    assert all(f'aria-label="{name}: mean' in page for name in found.results)


def test_each_step_in_size_is_set_against_the_one_before(tmp_path):
    choices = ["trainer.vocab_size=1500,500,900", "trainer.variant=base,window"]
    found = sweep(project(tmp_path) | {"evaluate": None}, choices)
    assert [list(series) for series in found.sizes] == [
        [f"vocab_size={size} variant={variant}" for size in (500, 900, 1500)]
        for variant in ("base", "window")
    ]
    first, before, (name, last) = found.sizes[0].items()
    assert first[1]["saved"] is None
    assert last["saved"] == pytest.approx(
        1 - found.results[name]["tokens"] / found.results[before[0]]["tokens"], rel=1e-4
    )
    assert last["added_parameters"] == 600 * 4096
    tokenizer = evenlex.open_run(found.runs[name]).tokenizer
    corpus = [line for language in LANGUAGES for line in lines(language, 400, "corpus")]
    uses = Counter(id for line in corpus for id in tokenizer.encode(f"{line}\n").ids)
    assert last["under_trained"] == sum(uses[id] < 10 for id in range(256, 1500)) > 0
    assert f"{last['saved']:.1%}" in str(found)


def test_the_command_on_dev_text_alone(tmp_path):
    file = tmp_path / "config.yaml"
    file.write_text(yaml.safe_dump(project(tmp_path) | {"evaluate": None}))
    sizes = ",".join(str(size) for size in range(300, 370, 10))
    done = invoke("sweep", str(file), f"trainer.vocab_size={sizes}")
    assert done.stdout.partition("Which size?")[0].count("vocab_size=") == 7
    assert "not held out" in done.stdout
    assert "not held out" in (tmp_path / "run/sweep.html").read_text()


def test_values_may_hold_commas_and_folders_stay_apart():
    choices = ["trainer.ratio={a: 1, b: 2},{a: 1, b: 3}", "trainer.special_tokens=['<,>'],['[,']"]
    output, found = recipes(CONFIG, [*choices, "workers=1", "output=elsewhere"])
    assert [
        (c.trainer.ratio["b"], c.trainer.special_tokens[0].content) for c in found.values()
    ] == [*((2, "<,>"), (2, "[,"), (3, "<,>"), (3, "[,"))]
    assert len({config.output for config in found.values()}) == 4
    assert {(c.counts, c.workers) for c in found.values()} == {("elsewhere/counts", 1)}
    assert {str(Path(config.output).parent) for config in found.values()} == {output}


def test_settings_apply_only_where_they_can():
    choices = ["trainer.type=bpe,parity_bpe", "trainer.variant=base,window", "trainer.alpha=3,4"]
    assert list(recipes(CONFIG, choices)[1]) == [
        "type=bpe",
        "type=parity_bpe variant=base",
        "type=parity_bpe variant=window alpha=3",
        "type=parity_bpe variant=window alpha=4",
    ]


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        (["trainer.vocab_size=500,lots"], "With vocab_size=lots"),
        (["trainer.vocab_sise=500,600"], "Did you mean vocab_size"),
        (["trainer.alpha=3,4"], "does not apply to variant balanced"),
        (["trainer.vocab_size=500"], "several values"),
        (["output=a,b"], "several values"),
        (["trainer.vocab_size=500", "600"], "not a choice"),
        (["trainer.vocab_size=500,", "600"], "stray comma"),
        (["trainer.vocab_size=32,000,64,000"], "stray comma"),
        (["corpus=s3://key:sec,ret@bucket/a,b"], "^corpus: put credentials in the environment"),
        (["workers=1,2", "workers=3"], "given twice"),
        (["workers=1,2", "evaluate=null"], "no text to compare on"),
        ([f"key{n}=1,2" for n in range(40)], "trainings"),
    ],
)
def test_mistakes_are_refused_before_any_work(choices, message):
    with pytest.raises(evenlex.UserError, match=message):
        sweep(CONFIG, choices)


def test_a_baseline_is_trained_once_for_the_runs_that_share_it(tmp_path, capsys):
    config = project(tmp_path)
    config["corpus"] = [{"path": config["corpus"]}]
    found = sweep(config, ["trainer.variant=base,window", "corpus.0.max_bytes=20kB,1MB"])
    assert capsys.readouterr().err.count("Training standard BPE") == 2
    last = evenlex.open_run(found.runs["variant=window corpus.0.max_bytes=1MB"])
    alone = evenlex.train(config, [f"output={tmp_path}/alone", "trainer.variant=window"])
    assert last.files == alone.files
    assert "same text" not in str(found)


def test_runs_on_different_languages_are_not_passed_off_as_comparable(tmp_path):
    config = project(tmp_path)
    config["corpus"] = [{"path": config["corpus"]}]
    assert "not all measured on the same text" in str(sweep(config, ["corpus.0.exclude=a*,b*"]))
