import inspect
import json
import pickle
import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import (
    AddedToken,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
)
from tokenizers import trainers as reference

from evenlex import UserError, trainers
from internals import counts_counter
from trainers.corpora import SCRIPTS, lines, vocabulary

pytestmark = pytest.mark.filterwarnings("ignore:The corpus")

MODELS = {"Bpe": "BPE", "ParityBpe": "BPE"} | {n: n for n in ("WordPiece", "WordLevel", "Unigram")}
BERT_SPECIALS = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"]
N, P = normalizers, pre_tokenizers
SEEN = {"initial_alphabet": []}  # only the bytes of the corpus, which is the reference's default
RECIPES = [
    ("Bpe", [N.Lowercase()], P.Whitespace(), {"special_tokens": BERT_SPECIALS}),
    ("Bpe", [N.NFKC(), N.Replace("\r", ""), N.Replace("\n", " ")], P.ByteLevel(), SEEN),
    ("WordPiece", [N.NFD(), N.Lowercase(), N.StripAccents()], P.Whitespace(), {}),
    ("WordPiece", [N.Replace("ta", "-"), N.BertNormalizer()], P.BertPreTokenizer(), {}),
    ("WordLevel", [N.NFC()], P.Whitespace(), {"special_tokens": ["[UNK]"], "min_frequency": 2}),
    ("WordLevel", [], P.ByteLevel(), {}),
]


def blank(name="Bpe", split=None, steps=(), **model):
    tokenizer = Tokenizer(getattr(models, MODELS[name])(**model))
    tokenizer.pre_tokenizer = split or P.WhitespaceSplit()
    tokenizer.normalizer = N.Sequence(list(steps))
    return tokenizer


def ours(name, **options):
    return getattr(trainers, f"{name}Trainer")(**{"show_progress": False} | options)


def theirs(name, **options):
    return getattr(reference, f"{name}Trainer")(show_progress=False, **options)


def saved(tokenizer):
    return json.loads(tokenizer.to_str())


def initial_vocabulary(tokenizer):
    """Given as special tokens, these fix the order that the reference leaves to chance."""
    return [token for token in vocabulary(tokenizer) if len(token.removeprefix("##")) == 1]


@pytest.mark.parametrize(("name", "steps", "split", "options"), RECIPES)
def test_recipes_equal_the_reference(name, steps, split, options, tmp_path):
    file = tmp_path / "corpus [1].data"
    file.write_text("".join(f"{line}\n" for line in lines()), encoding="utf-8")
    texts = [f"{line}\r\n" for line in lines()]
    options = options | {"vocab_size": 400}
    for method, corpus in (("train", [str(file)]), ("train_from_iterator", texts)):
        trained, expected = blank(name, split, steps), blank(name, split, steps)
        getattr(ours(name, **options), method)(trained, corpus)
        pinned = {"special_tokens": initial_vocabulary(trained)} if name == "WordPiece" else {}
        getattr(expected, method)(corpus, theirs(name, **options | pinned))
        assert len(vocabulary(trained)) == 400
        assert saved(trained) == saved(expected) | ({"added_tokens": []} if pinned else {})


@settings(max_examples=60)
@given(st.lists(st.text("abcé ", max_size=30)), st.integers(12, 40), st.integers(0, 3))
def test_wordpiece_and_wordlevel_equal_the_reference(texts, size, least):
    for name in ("WordPiece", "WordLevel"):
        trained, expected = blank(name), blank(name)
        options = {"vocab_size": size, "min_frequency": least}
        ours(name, **options).train_from_iterator(trained, texts)
        first = initial_vocabulary(trained) if name == "WordPiece" else []
        expected.train_from_iterator(texts, theirs(name, special_tokens=first, **options))
        assert saved(trained)["model"] == saved(expected)["model"]


@pytest.mark.parametrize("name", MODELS)
def test_arguments_and_defaults_are_those_of_the_reference(name):
    expected = dict(inspect.signature(type(theirs(name))).parameters)
    expected.pop("self", None)
    trainer, arguments = ours(name, show_progress=True), inspect.signature(type(ours(name)))
    if name == "ParityBpe":  # the one that takes them by position
        assert list(arguments.parameters)[: len(expected)] == list(expected)
    for key, parameter in expected.items():
        default = None if parameter.default is ... else parameter.default
        assert (getattr(trainer, key) or None) == (default or None), key


@pytest.mark.parametrize("name", MODELS)
def test_attributes_change_and_survive_pickling(name):
    trainer = ours(name, special_tokens=["<a>"])
    trainer.special_tokens = ["<b>", AddedToken("<c>", lstrip=True)]
    copy = pickle.loads(pickle.dumps(trainer))
    assert copy == trainer
    flags = [(token.content, token.lstrip, token.special) for token in copy.special_tokens]
    assert flags == [("<b>", False, True), ("<c>", True, True)]
    with pytest.raises(AttributeError, match="Did you mean show_progress"):
        trainer.show_progres = True


def test_strings_batches_and_counts_are_the_same_corpus():
    texts, results = lines(), []
    counts = Counter(" ".join(texts).split())
    feeds = [
        ("train_from_iterator", iter(texts)),
        ("train_from_iterator", [texts[:7], [], tuple(texts[7:200]), *texts[200:]]),
        ("train_from_counts", counts),
        ("train_from_counts", [("never", 0), *((word, 1) for word in counts.elements())]),
    ]
    for method, corpus in feeds:
        trainer, tokenizer = ours("Bpe", vocab_size=200), blank()
        assert trainer.get_word_count() == 0
        getattr(trainer, method)(tokenizer, corpus)
        assert trainer.get_word_count() == len(counts)
        results.append(tokenizer.to_str())
    assert len(set(results)) == 1


def test_progress_is_json_lines_or_silent(capsys):
    ours("Bpe", show_progress=True, progress_format="json").train_from_iterator(blank(), lines())
    records = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    assert {"Counting", "Merging"} <= {record.get("stage") for record in records}
    ours("Bpe", show_progress=True, progress_format="silent").train_from_iterator(blank(), lines())
    assert capsys.readouterr() == ("", "")


def test_a_python_pre_tokenizer_trains_and_stays_and_saving_says_why_it_fails(capsys, tmp_path):
    class AtCommas:
        def pre_tokenize(self, text):
            text.split(lambda _, part: part.split(",", "removed"))

    tokenizer = blank("WordLevel", P.PreTokenizer.custom(AtCommas()))
    ours("WordLevel", show_progress=True).train_from_iterator(tokenizer, ["a b,c,a b"])
    assert tokenizer.encode("c,a b").ids == [1, 0]
    assert "tokenizer.json cannot hold" in capsys.readouterr().err
    file = str(tmp_path / "tokenizer.json")
    for save in (tokenizer.to_str, lambda: tokenizer.save(file)):
        with pytest.raises(UserError, match="set its pre_tokenizer to None"):
            save()
    tokenizer.pre_tokenizer = None
    tokenizer.save(file, pretty=False)
    assert Tokenizer.from_file(file).get_vocab() == {"a b": 0, "c": 1}


def test_generators_serve_as_lists():
    trainer = ours("ParityBpe", num_merges=1, special_tokens=(name for name in ["<s>"]))
    trainer.train_from_iterator(tokenizer := blank(), iter([["ab"], ["cd"]]), ratio=[1, 9])
    assert vocabulary(tokenizer) == ["<s>", "a", "b", "c", "d", "cd"]


def test_wordlevel_takes_a_size_that_means_all_words():
    ours("WordLevel", vocab_size=10**9).train_from_iterator(
        tokenizer := blank("WordLevel"), ["a b"]
    )
    assert vocabulary(tokenizer) == ["a", "b"]


def test_the_tokenizer_keeps_its_settings_and_gets_unique_ids():
    model = {"unk_token": "?", "byte_fallback": True, "dropout": 0.25, "fuse_unk": True}
    tokenizer = blank(**model)
    tokenizer.add_special_tokens(["<s>"])
    tokenizer.add_tokens(["plain"])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    tokenizer.enable_truncation(5)
    tokenizer.enable_padding(pad_token="<s>", length=4)
    for _ in range(2):
        ours("ParityBpe", special_tokens=["?"]).train_from_iterator(tokenizer, [["ab"]], ratio=[1])
        assert vocabulary(tokenizer) == ["?", "<s>", "plain", "a", "b", "ab"]
        assert saved(tokenizer)["model"].items() >= model.items()
        assert [token["special"] for token in saved(tokenizer)["added_tokens"]] == [1, 1, 0]
        assert tokenizer.encode("plain").ids == [1, 2, 1, 1]
        assert tokenizer.truncation["max_length"] == 5


def test_special_tokens_are_not_words():
    tokenizer = blank("WordLevel")
    ours("WordLevel", special_tokens=["<u>"]).train_from_iterator(tokenizer, ["a a <u>"])
    assert vocabulary(tokenizer) == ["<u>", "a"]
    tokenizer = blank()
    ours("Bpe", special_tokens=["<s>"]).train_from_iterator(tokenizer, ["a<s>b"])
    assert vocabulary(tokenizer) == ["<s>", "a", "b"]


def test_wordpiece_spells_its_initial_alphabet_inside_words():
    tokenizer = blank("WordPiece")
    ours("WordPiece", initial_alphabet=["zebra"]).train_from_iterator(tokenizer, ["ab"])
    assert tokenizer.encode("az").tokens == ["a", "##z"]


@pytest.mark.parametrize("variant", ["base", "window"])
@pytest.mark.parametrize("target", ["dev_iterators", "ratio"])
def test_parity_is_a_drop_in_and_takes_dicts_and_files(variant, target, tmp_path):
    def by_language(values):
        return dict(reversed(list(zip("abcd", values, strict=True))))

    def written(kind, texts):
        for name, text in by_language(texts).items():
            (tmp_path / f"{kind}-{name}.txt").write_text("\n".join(text), encoding="utf-8")
        return by_language([tmp_path / f"{kind}-{name}.txt" for name in "abcd"])

    corpus, dev = ([lines(n, n, [script]) for script in SCRIPTS] for n in (60, 9))
    ended = [[f"{line}\n" for line in text] for text in corpus]
    given = dev if target == "dev_iterators" else [1.0, 1.8, 2.5, 2.0]
    options = {"num_merges": 150, "variant": variant, "window_size": 9, "global_merges": 5}
    expected, *results = (blank(split=P.ByteLevel()) for _ in range(4))
    theirs("ParityBpe", **options).train_from_iterator(expected, ended, **{target: given})
    trainer = ours("ParityBpe", **options, **SEEN)
    trainer.train_from_iterator(results[0], ended, **{target: given})
    trainer.train_from_iterator(results[1], by_language(ended), **{target: by_language(given)})
    files = [written("dev", dev)] if target == "dev_iterators" else [None, by_language(given)]
    trainer.train(results[2], written("corpus", corpus), *files)
    assert [saved(tokenizer) for tokenizer in results] == [saved(expected)] * 3


def test_parity_prefers_dev_sets_and_warns_of_doubtful_input():
    corpus, trainer = [["abab"], ["cdcd"]], ours("ParityBpe", num_merges=1, ratio=[9, 1])
    trainer.train_from_iterator(tokenizer := blank(), corpus, [["ab"], ["cdcd"]])
    assert vocabulary(tokenizer)[-1] == "cd"
    trainer.train_from_iterator(tokenizer, corpus)
    assert vocabulary(tokenizer)[-1] == "ab"
    with pytest.warns(UserWarning, match="differ in their number"):
        trainer.train_from_iterator(blank(), corpus, [["ab"], ["cd", "cd"]])


@pytest.mark.parametrize("name", ["Bpe", "ParityBpe"])
def test_byte_level_bpe_loses_no_byte_that_the_corpus_lacks(name):
    tokenizer = blank(split=P.ByteLevel(add_prefix_space=False))
    ours(name).train_from_iterator(tokenizer, [["abab"]])
    assert decoders.ByteLevel().decode(tokenizer.encode("ab 語").tokens) == "ab 語"


def parity(*corpora, **targets):
    ours("ParityBpe").train_from_iterator(blank(), *corpora, **targets)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: ours("WordPiece", end_of_word_suffix="</w>"), "end_of_word_suffix"),
        (lambda: ours("Unigram", shrinking_factor=1), "UnigramTrainer.shrinking_factor"),
        (lambda: ours("Bpe", special_tokens="<s>"), "must be a list"),
        (lambda: ours("ParityBpe", variant="fair"), "ParityBpeTrainer.variant"),
        (lambda: ours("ParityBpe", variant="balanced", global_merges=3), "does not apply"),
        (lambda: ours("Bpe", vocab_size=2).train_from_iterator(blank(), ["abcd"]), "4 or more"),
        (lambda: ours("Bpe").train_from_iterator(blank("Unigram"), []), "only train a BPE"),
        (lambda: ours("Bpe").train_from_iterator(blank(), "text"), "got one string"),
        (lambda: ours("Bpe").train_from_iterator(blank(), [{"text": "a"}]), "got a dict"),
        (lambda: ours("Bpe").train_from_iterator(blank(), [["a", None]]), "got a NoneType"),
        (lambda: ours("Bpe").train_from_iterator(blank(), ["a\ud800"]), "lone surrogate"),
        (lambda: ours("Bpe").train_from_counts(blank(), {"a": 1.5}), "whole number"),
        (lambda: ours("Bpe").train(blank(), ["absent.txt"]), "absent.txt"),
        (lambda: parity([[__file__]], ratio=[1]), "names of files"),
        (lambda: parity([["a"], ["b"]]), "Give dev sets or a ratio"),
        (lambda: parity([["a"], ["b"]], ratio=[1]), "2 corpora but 1 ratios"),
        (lambda: parity([["a"], ["b"]], ratio=[1, 0]), "greater than 0"),
        (lambda: parity({"x": ["ab"], "y": []}, ratio={"x": 1, "y": 1}), "y"),
        (lambda: parity({"x": ["a"], "y": ["b"]}, {"x": ["a"]}), "nor a ratio for y"),
        (lambda: parity({"x": ["a"]}, [["a"]]), "both as dicts"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(UserError, match=re.escape(message)):
        mistake()


def test_unknown_arguments_are_refused():
    with pytest.raises(TypeError, match="max_token_length"):
        ours("WordPiece", max_token_length=4)


@pytest.mark.parametrize("largest", [0, counts_counter.SHARD_BYTES])
def test_files_give_the_same_whichever_thread_reads_them(largest, tmp_path, monkeypatch):
    monkeypatch.setattr(counts_counter, "SHARD_BYTES", largest)
    texts = [[f"{line}\n" for line in lines(60, 60, [script])] for script in SCRIPTS]
    for index, text in enumerate(texts):
        (tmp_path / f"{index}.txt").write_text("".join(text), encoding="utf-8")
    from_files, expected = blank(split=P.ByteLevel()), blank(split=P.ByteLevel())
    ours("Bpe", vocab_size=400, **SEEN).train(from_files, tmp_path / "*.txt")
    expected.train_from_iterator(texts, theirs("Bpe", vocab_size=400))
    assert saved(from_files) == saved(expected)
