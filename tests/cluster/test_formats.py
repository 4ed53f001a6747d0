"""`format-1` is a run of the first release. Every later one must open it: never remake it."""

import json
import shutil
from pathlib import Path

import pytest

import evenlex
from cluster.corpora import run_counts, settings
from commands import printed
from evenlex import UserError
from internals import FORMAT

STORED = Path(__file__).with_name("format-1")


def make_newer(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": FORMAT + 1}))


def test_the_stored_run_opens():
    run = evenlex.open_run(STORED)
    assert run.tokenizer.encode("low да").tokens == ["low", "да"]
    assert run.merges.select("left", "right", "count").row(0) == ("l", "o", 3)
    assert run_counts(run) == {"eng": {"low": 2, "lower": 1}, "rus": {"да": 2, "нет": 1}}
    assert "2 languages" in printed("show", STORED)


def test_a_newer_manifest_is_refused(tmp_path):
    make_newer(shutil.copytree(STORED, tmp_path / "run") / "manifest.json")
    with pytest.raises(UserError, match=rf"manifest.json is in format {FORMAT + 1}.*Upgrade"):
        evenlex.open_run(tmp_path / "run")


def test_a_newer_table_is_refused_and_kept(tmp_path, expected):
    evenlex.count(settings(tmp_path))
    make_newer(record := next(tmp_path.glob("run/counts/eng-*/table.json")))
    with pytest.raises(UserError, match=rf"table.json is in format {FORMAT + 1}.*Upgrade"):
        evenlex.train(settings(tmp_path))
    assert record.exists()
