"""No command loses a file that is not its own, mixes two tokenizers, or loses a run."""

import errno
import itertools
import json
import os
import resource
import shutil
from pathlib import Path

import pytest
from tokenizers import Tokenizer

import evenlex
from cluster.corpora import finish, saved, sentences, settings, start
from commands import invoke
from evenlex import UserError
from evenlex.export import export
from evenlex.sweep import sweep
from internals import outputs_publish, run_stages, storage_local
from places import files_under, read_file, write_file

OTHER = ["trainer.vocab_size=200", "trainer.eos_token=<end>"]
STRAYS = {
    "special_tokens_map.json": b'{"eos_token": "<stray>"}',
    "added_tokens.json": b'{"<stray>": 300}',
    "chat_template.jinja": b"stray",
    "additional_chat_templates/tools.jinja": b"stray",
    "tokenizer.model": b"stray",
    "tekken.json": b"{}",
}


def contents(folder):
    """All the files but the tables."""
    names = [name for name in files_under(folder) if not name.startswith("counts")]
    return {name: read_file(f"{folder}/{name}") for name in names}


def with_test_text(root, **changes):
    for language in ("ell", "eng", "rus"):
        text = "\n".join(sentences(language, 5, "test")).encode()
        write_file(f"{root}/test/{language}.txt", text)
    return settings(root, evaluate=f"{root}/test/{{language}}.txt", **changes)


@pytest.mark.parametrize(
    "name",
    [
        "tokenizer_config.json",
        "merges.parquet",
        "vocabulary.parquet",
        "metrics.json",
        "report.html",
        *STRAYS,
    ],
)
def test_a_file_in_the_way_is_refused_before_counting(tmp_path, expected, shards_read, name):
    write_file(f"{tmp_path}/run/{name}", b"precious")
    with pytest.raises(UserError, match=f"{name}.*--overwrite"):
        evenlex.train(with_test_text(tmp_path))
    assert contents(tmp_path / "run") == {name: b"precious"} and not shards_read


def test_a_file_that_comes_during_the_run_is_kept(tmp_path, expected, monkeypatch):
    def write_first(*arguments, train=run_stages.tokenizer_files):
        (tmp_path / "run/tokenizer_config.json").write_text("precious")
        return train(*arguments)

    monkeypatch.setattr(run_stages, "tokenizer_files", write_first)
    with pytest.raises(UserError, match="--overwrite"):
        evenlex.train(settings(tmp_path))
    assert (tmp_path / "run/tokenizer_config.json").read_text() == "precious"


def test_overwriting_leaves_one_tokenizer_and_all_other_files(tmp_path, expected):
    from transformers import AutoTokenizer

    run = evenlex.train(settings(tmp_path))
    kept = {"metrics.json": b"mine", "README.md": b"mine", "config.json": b'{"model_type": "gpt2"}'}
    for command in (
        lambda **options: evenlex.train(settings(tmp_path, "out"), **options),
        lambda **options: export(run.url, "tokenizer.json", f"{tmp_path}/out", **options),
    ):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        command()
        own = contents(tmp_path / "out").keys()
        for name, data in (STRAYS | kept).items():
            write_file(f"{tmp_path}/out/{name}", data)
        with pytest.raises(UserError, match="special_tokens_map"):
            command()
        command(overwrite=True)
        assert contents(tmp_path / "out").keys() == own | kept.keys()
        loaded = AutoTokenizer.from_pretrained(tmp_path / "out")
        assert (len(loaded), loaded.eos_token, loaded.chat_template) == (300, None, None)


def test_a_model_that_imposes_its_text_rules_is_refused_and_never_removed(tmp_path, expected):
    write_file(f"{tmp_path}/run/config.json", b'{"model_type": "qwen2"}')
    with pytest.raises(UserError, match=r"config.json.*Qwen2Tokenizer"):
        evenlex.train(settings(tmp_path))
    evenlex.train(settings(tmp_path), overwrite=True)
    assert (tmp_path / "run/config.json").exists()


def test_an_export_damages_no_run_and_lies_beside_no_other_tokenizer(tmp_path, expected):
    run, out = evenlex.train(settings(tmp_path)), f"{tmp_path}/out"
    for format in ("tokenizer.json", "vocab.json"):
        with pytest.raises(UserError, match="would damage"):
            export(run.url, format, run.url, 200, overwrite=True)
    export(run.url, "vocab.json", run.url)
    assert evenlex.open_run(run.url) == run
    export(run.url, "tokenizer.json", out)
    with pytest.raises(UserError, match=r"tokenizer.json.*--overwrite"):
        export(run.url, "vocab.json", out, 200)
    export(run.url, "vocab.json", out, 200, overwrite=True)
    assert contents(out).keys() == {"vocab.json", "merges.txt"}


def test_an_export_holds_no_text_and_no_path(tmp_path, expected):
    write_file(f"{tmp_path}/corpus/eng/secret.txt", b"qzvkxwjrhtplmb")
    run = evenlex.train(with_test_text(tmp_path, tokenizer={"preset": "gpt2"}))
    assert any("qzvkxwjrhtplmb" in word for word in run.counts["word"])
    theirs = shutil.copytree(run.url, tmp_path / "theirs", ignore=lambda *_: ["manifest.json"])
    paths = dict.fromkeys(("name_or_path", "vocab_file", "cache_dir"), str(tmp_path))
    (theirs / "tokenizer_config.json").write_text(json.dumps(paths))
    for index, source in enumerate((run.url, str(theirs))):
        for format in ("tokenizer.json", "vocab.json", "tiktoken"):
            export(source, format, f"{tmp_path}/out{index}")
        files = contents(tmp_path / f"out{index}")
        assert sorted(files) == [
            *("merges.txt", "tiktoken.json", "tokenizer.json", "tokenizer.tiktoken"),
            *("tokenizer_config.json", "vocab.json"),
        ]
        for private in ("qzvkxwjrhtplmb", tmp_path.name, sentences("eng", 1, "test")[0]):
            assert private.encode() not in b"".join(files.values())


@pytest.mark.parametrize("name", ["sweep.json", "sweep.html"])
def test_a_sweep_replaces_only_its_own_summary(tmp_path, expected, name):
    config = with_test_text(tmp_path)
    write_file(f"{tmp_path}/run/{name}", b'{"precious": {}}')
    with pytest.raises(UserError, match=f"{name}.*--overwrite"):
        sweep(config, ["trainer.vocab_size=100,110"])
    assert contents(tmp_path / "run") == {name: b'{"precious": {}}'}
    sweep(config, ["trainer.vocab_size=100,110"], overwrite=True)
    assert len(sweep(config, ["trainer.vocab_size=100,110,120"]).runs) == 3


def test_a_report_replaces_another_page_only_on_request(tmp_path, expected):
    config, page = with_test_text(tmp_path), tmp_path / "index.html"
    page.write_text("precious")
    command = [
        "evaluate",
        evenlex.train(config).url,
        "--text",
        config["evaluate"],
        "--report",
        page,
    ]
    assert "--overwrite" in str(invoke(*command).exception) and page.read_text() == "precious"
    assert invoke(*command, "--overwrite").exit_code == invoke(*command).exit_code == 0


@pytest.mark.slow
@pytest.mark.parametrize("failures", [1, 10**6], ids=["a failure", "a kill"])
def test_the_old_run_opens_until_the_new_one_is_whole(tmp_path, expected, monkeypatch, failures):
    """The disk fails at each change in turn: once, or from then on, which is what a kill leaves."""
    config, folder = settings(tmp_path, counts=f"{tmp_path}/counts"), tmp_path / "run"
    new = evenlex.train(config, OTHER)
    old = evenlex.train(config, overwrite=True)
    (folder / "chat_template.jinja").write_text("old")
    before, is_new = contents(folder), False
    for allowed in itertools.count():
        changes = itertools.count()

        def failing(change, changes=changes, allowed=allowed):
            def attempt(*arguments):
                if allowed <= next(changes) < allowed + failures:
                    raise OSError(errno.ENOSPC, "No space left on device")
                return change(*arguments)

            return attempt

        shutil.rmtree(folder)
        for name, data in before.items():
            write_file(f"{folder}/{name}", data)
        with monkeypatch.context() as patch:
            for module, name in (
                (storage_local, "write"),
                (storage_local, "remove"),
                (os, "replace"),
            ):
                patch.setattr(module, name, failing(getattr(module, name)))
            try:
                evenlex.train(config, OTHER, overwrite=True)
            except UserError as error:
                assert "Free some space" in str(error)
        is_over, now = next(changes) <= allowed, contents(folder)
        is_new = evenlex.open_run(folder).files == new.files
        assert is_new or evenlex.open_run(folder) == old
        assert is_new or failures > 1 or now == before
        loaded = ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
        if "tokenizer.json" in now:
            assert any(all(now.get(n) == run.get(n) for n in loaded) for run in (before, new.files))
        export(str(folder), "tokenizer.json", f"{tmp_path}/export", overwrite=True)
        assert evenlex.train(config, OTHER, overwrite=not is_new).files == new.files
        assert contents(folder).keys() == {*new.files, "manifest.json"}
        if is_over:
            break
    assert is_new and allowed > 15


@pytest.mark.slow
def test_a_real_limit_on_file_sizes_loses_nothing(tmp_path, expected):
    config = saved(settings(tmp_path), tmp_path)
    evenlex.train(config, ["trainer.vocab_size=100"])
    export(f"{tmp_path}/run", "tokenizer.json", f"{tmp_path}/out")
    evenlex.train(config, [f"output={tmp_path}/large", "trainer.vocab_size=2000"])

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    for folder, *command in (
        ("run", "train", config, "trainer.vocab_size=2000"),
        ("out", "export", tmp_path / "large", "--to", tmp_path / "out"),
    ):
        before = contents(tmp_path / folder)
        assert "too large" in finish(start(*command, "--overwrite", preexec_fn=limit), status=2)[1]
        assert contents(tmp_path / folder) == before


@pytest.mark.slow
def test_the_old_run_opens_whichever_request_to_a_store_is_the_last(
    bucket, stored, s3_server, monkeypatch
):
    monkeypatch.setenv("EVENLEX_STORE_PATIENCE", "0")
    config, opened = settings(bucket), []
    new = evenlex.train(config, OTHER)
    old = evenlex.train(config, overwrite=True)

    def look(method, _):
        """A kill leaves the store as it is before some change, so look at it before each."""
        if method in ("PUT", "POST", "DELETE"):
            opened.append(finish(start("show", old.url))[0].split(",")[1])
        return False

    s3_server.refuse = look
    assert evenlex.train(config, OTHER, overwrite=True).files == new.files
    assert [size for size, _ in itertools.groupby(opened)] == [" 300 tokens", " 200 tokens"]
    assert contents(old.url).keys() == {*new.files, "manifest.json"}

    before = contents(old.url)
    s3_server.refuse = lambda method, path: method == "PUT" and path.endswith("manifest.json")
    with pytest.raises(UserError, match=r"manifest\.json"):
        evenlex.train(config, overwrite=True)
    assert contents(old.url) == before


def test_a_file_of_the_same_size_and_time_is_counted_again(tmp_path, expected):
    file = tmp_path / "corpus/eng/0.txt"
    evenlex.train(settings(tmp_path))
    status = file.stat()
    file.write_bytes(b"z" * status.st_size)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(UserError, match="other settings or data"):
        evenlex.train(settings(tmp_path))
    assert "zzzz" in evenlex.train(settings(tmp_path), overwrite=True).tokenizer.get_vocab()


@pytest.mark.parametrize(
    "change", ["special", "lstrip", "chat_template.jinja", "special_tokens_map.json"]
)
def test_any_change_to_an_extended_tokenizer_makes_a_different_run(tmp_path, expected, change):
    old = json.loads(evenlex.train(settings(tmp_path, "first"), OTHER).files["tokenizer.json"])
    write_file(f"{tmp_path}/old/tokenizer.json", json.dumps(old).encode())
    config = settings(tmp_path, trainer={"extend": f"{tmp_path}/old", "num_merges": 3})
    assert evenlex.train(config) == evenlex.train(config)
    if change in STRAYS:
        (tmp_path / "old" / change).write_text('{"pad_token": "<end>"}')
    else:
        old["added_tokens"][-1][change] ^= True
        Tokenizer.from_str(json.dumps(old)).save(f"{tmp_path}/old/tokenizer.json")
    with pytest.raises(UserError, match="other settings or data"):
        evenlex.train(config)


def test_a_run_of_another_version_is_named_as_such(tmp_path, expected, monkeypatch):
    shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "run")
    monkeypatch.setattr(outputs_publish, "__version__", "9.0.0")
    with pytest.raises(UserError, match=r"another version of evenlex \(0.1.0, .*--overwrite"):
        evenlex.train(settings(tmp_path))
    assert evenlex.train(settings(tmp_path), overwrite=True).tokenizer.get_vocab_size() == 300
