"""Pruning, against a slow twin."""

import json
from collections import Counter

import pytest
from tokenizers import Tokenizer, models, processors

from evenlex import UserError
from evenlex.export import export
from trained import sample, trained
from trainers.corpora import trained_run

TEXT = sample("corpus")[50:110]


@pytest.fixture
def pruned(tmp_path):
    def pruned(tokenizer, size, format="tokenizer.json"):
        tokenizer.save(model := f"{tmp_path}/model.json")
        (tmp_path / "text.txt").write_text("".join(f"{line}\n" for line in TEXT), "utf-8")
        export(model, format, f"{tmp_path}/out", prune_to=size, text=f"{tmp_path}/text.txt")
        ids = json.loads((tmp_path / "out/id_map.json").read_text())
        return Tokenizer.from_file(f"{tmp_path}/out/tokenizer.json"), ids

    return pruned


def slow_prune(tokenizer, size):
    ids, merges = tokenizer.get_vocab(), json.loads(tokenizer.to_str())["model"]["merges"]
    parts = {left + right: (left, right) for left, right in merges}
    uses = Counter(token for line in TEXT for token in tokenizer.encode(line + "\n").tokens)
    while len(ids) > size:
        leaves = parts.keys() - {part for pair in parts.values() for part in pair}
        token = min(leaves, key=lambda token: (uses[token], -ids[token]))
        for part in parts.pop(token):
            uses[part] += uses[token]
        del ids[token]
    return sorted(ids, key=ids.get)


@pytest.mark.parametrize(("kind", "size"), [("gpt2", 400), ("gpt2", 258), ("byte fallback", 900)])
def test_pruning_equals_its_slow_twin(pruned, kind, size):
    old = trained(kind)
    new, ids = pruned(old, size)
    assert list(map(new.id_to_token, range(size))) == slow_prune(old, size)
    assert {old.id_to_token(int(i)): j for i, j in ids.items()} == new.get_vocab()
    for line in sample("test"):
        assert new.decode(new.encode(line).ids) == old.decode(old.encode(line).ids)


def test_the_merge_that_really_makes_a_token_keeps_its_parts(pruned):
    tokens = ["e", "n", "d", "en", "nd", "end", "dd"]
    merges = [("n", "d"), ("e", "n"), ("en", "d"), ("e", "nd"), ("d", "d")]
    new, _ = pruned(Tokenizer(models.BPE({t: i for i, t in enumerate(tokens)}, merges)), 6)
    assert new.encode("end").tokens == ["end"]


def test_special_tokens_move_and_extending_restores_the_size(pruned, tmp_path):
    old = trained("gpt2")
    old.add_special_tokens(["<end>"])
    old.post_processor = processors.TemplateProcessing("$A <end>", None, [("<end>", 1200)])
    new, ids = pruned(old, 500)
    assert new.encode("").ids == [ids["1200"]] == [499]
    run = trained_run({"extend": f"{tmp_path}/out", "vocab_size": 1201})
    assert run.tokenizer.get_vocab_size() == 1201
    assert new.get_vocab().items() < run.tokenizer.get_vocab().items()
    export(f"{tmp_path}/model.json", "tokenizer.json", f"{tmp_path}/out", overwrite=True)
    assert not (tmp_path / "out/id_map.json").exists()


@pytest.mark.parametrize(
    ("kind", "size", "message"),
    [("gpt2", 257, "from 258"), ("gpt2", 1201, "to 1,200"), ("unigram", 900, "Only BPE")],
)
def test_what_cannot_be_pruned_is_refused(pruned, tmp_path, kind, size, message):
    with pytest.raises(UserError, match=message):
        pruned(trained(kind), size)
    assert not (tmp_path / "out").exists()
