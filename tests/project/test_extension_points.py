"""A new trainer and a new job, each of which needs no change to any other file."""

from dataclasses import dataclass
from typing import Literal

import pytest

import evenlex
from assessment.invented import project
from commands import check_warnings
from internals import (
    ALGORITHMS,
    SECTIONS,
    Algorithm,
    Model,
    Runtime,
    Shard,
    Source,
    TrainerConfig,
    plan_shards,
    read_shard,
)


@pytest.fixture
def toy_trainer(monkeypatch):
    class LongestConfig(TrainerConfig):
        type: Literal["longest"]
        letters: int = 1

    class Longest(Algorithm):
        title = "The longest words"

        def model_settings(self, unknown):
            return {"type": "WordLevel", "unk_token": unknown}

        def fit(self, given):
            words = {word for table in given.corpus.values() for word in table["word"].to_pylist()}
            chosen = sorted(word for word in words if len(word) >= self.config.letters)
            return Model([*given.start.tokens, *chosen][: self.size])

    monkeypatch.setitem(ALGORITHMS, "longest", Longest)
    yield
    del SECTIONS["longest"]


def test_a_toy_trainer_is_checked_trained_and_reported(tmp_path, toy_trainer):
    trainer = {"type": "longest", "letters": 8, "vocab_size": 500, "eos_token": "</s>"}
    config = project(tmp_path) | {"tokenizer": {"preset": "whitespace"}, "trainer": trainer}
    assert check_warnings(config) == []
    run = evenlex.train(config)
    assert {len(token) for token in run.tokenizer.get_vocab().keys() - {"[UNK]", "</s>"}} == {8}
    assert run.manifest["config"]["trainer"]["letters"] == 8
    assert b"The longest words: 500 tokens" in run.files["report.html"]
    with pytest.raises(
        evenlex.UserError, match="letters: does not apply to type bpe, only to long"
    ):
        evenlex.train(config, ["trainer.type=bpe"])


@pytest.mark.parametrize("engine", ["local", pytest.param("ray", marks=pytest.mark.slow)])
def test_a_toy_job_counts_lines(tmp_path, engine):
    @dataclass
    class Lines:
        shard: Shard
        nbytes: int

        def run(self, advance):
            lines = sum(len(batch.documents) for batch in read_shard(self.shard))
            return lines if self.shard.language == "eng_Latn" else None

    shards = plan_shards([Source(path=project(tmp_path)["corpus"])], shard_bytes=10_000)
    with Runtime(engine, 2, None, str(tmp_path)) as runtime:
        done = list(runtime.engine.run("Lines", [Lines(shard, shard.nbytes) for shard in shards]))
    assert len(done) == len(shards) > 5 and sum(lines or 0 for _, lines in done) == 400
