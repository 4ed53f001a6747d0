"""`evenlex bpe`, `encode`, `decode` and `vocab`."""

import io
import subprocess
import sys
from pathlib import Path

import pytest

import evenlex
from evenlex.cli import main
from internals import yttm_commands
from trained import sample

TEXT = "ab zz▁czzab\n\n  a\u00a0b <BOS> \nlast\n"
IDS = "14 1 0 1 6 0 13 \n\n1 4 0 3 1 12 0 11 \n1 0 4 0 \n"


@pytest.fixture
def run(monkeypatch, capsys, tiny):
    """Returns stdout; or, if the exit status must be 2, stderr."""

    def run(command, text="", model=tiny, status=0):
        data = text if isinstance(text, bytes) else text.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))
        monkeypatch.setattr(sys, "argv", ["evenlex", *command.split(), "--model", str(model)])
        with pytest.raises(SystemExit) as exit:
            main()
        out, err = capsys.readouterr()
        assert exit.value.code == status, err
        return err if status else out

    return run


def test_output_is_that_of_youtokentome(run):
    assert run("encode --output_type id", TEXT) == IDS
    assert run("encode --output_type subword --bos --reverse", TEXT) == (
        "ab zz c ▁ zz ▁ ▁ab <BOS> \n<BOS> \n> BOS < ▁ b \u00a0 a ▁ <BOS> \nst a l ▁ <BOS> \n"
    )
    assert run("decode", "1 1 4 0 2\n\n2 1 4\n1") == " a<UNK><BOS>\n\n<BOS> a\n\n"
    assert run("decode --ignore_ids 2,99", "2 1 4\n") == "a\n"
    assert run("vocab").startswith("0\t<UNK>\n1\t▁\n2\t<BOS>\n3\tb\n")
    assert f"\n12\t<\n13\tab=a+b{' ' * 44}4+3\n" in run("vocab --verbose")


@pytest.mark.parametrize("block", [1, 7, 1000])
@pytest.mark.parametrize("flag", ["--stream", "--n_threads 2"])
def test_crlf_a_mark_and_the_block_size_change_nothing(run, monkeypatch, block, flag):
    monkeypatch.setattr(yttm_commands, "LARGEST_BLOCK", block)
    saved = "\ufeff" + TEXT.replace("\n", "\r\n").removesuffix("\r\n")
    assert run(f"encode --output_type id {flag}", saved) == IDS
    assert run(f"decode {flag}", "\ufeff14\t6 \r\n\r\n14") == "abc\n\nab\n"
    assert run(f"encode --output_type id {flag}", "") == run(f"decode {flag}", "\ufeff") == ""


def test_training_then_a_round_trip(run, tmp_path):
    text = "".join(f"{line}\n" for line in sample("corpus"))
    (tmp_path / "text").write_text(text, "utf-8")
    model = tmp_path / "new" / "m"
    run(f"bpe --data {tmp_path}/text --vocab_size 900 --pad_id -1 --eos_id 0", model=model)
    ids = run("encode --output_type id --bos --eos --dropout_prob 0.1", text, model)
    assert all(line.startswith("2 ") and line.endswith(" 0 ") for line in ids.splitlines())
    assert run("decode --ignore_ids 0,2", ids, model) == text


def test_a_run_serves_as_a_model(run, tmp_path):
    (tmp_path / "text.txt").write_text("one, two,\nthree\n" * 5)
    trainer = {"type": "bpe", "vocab_size": 262, "special_tokens": ["<s>", "</s>"]}
    model = tmp_path / "run"
    config = {"output": str(model), "corpus": [str(tmp_path / "text.txt")], "trainer": trainer}
    tokenizer = evenlex.train(config).tokenizer
    ids = run("encode --output_type id --eos", " one,  語\r\n", model)
    assert list(map(int, ids.split())) == tokenizer.encode(" one,  語</s>").ids
    assert run("decode", ids, model) == " one,  語</s>\n"
    assert run("vocab --verbose", model=model).count("\n") == 262


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        ("encode --output_type id", b"a\n" * 40 + b"caf\xe9\n", "line 41: the text is not valid"),
        ("encode --output_type id", b"a\xc3\n\xa9\n", "line 1: the text is not valid UTF-8"),
        ("encode --output_type id", "a".encode("utf-16"), "line 1: the text is not valid UTF-8"),
        ("encode --output_type id", "a\n" + "a" * 200, "line 2: it is longer than 100 B"),
        ("encode --output_type id --eos", "a", "no eos token"),
        ("encode --output_type id --dropout_prob 1.5", "a", "from 0 to 1"),
        ("decode", "1\n" * 40 + "1 18\n", "line 41: 18 is not an id"),
        (
            "decode",
            "1\n▁ab c\n",
            "line 2: expected ids with spaces between them, but found '▁ab c'",
        ),
        ("decode", "1 -1\n", "line 1: expected ids"),
        ("decode", f"{2**64 + 1}\n", "line 1: expected ids"),
        ("decode --ignore_ids a", "", "like 2,3"),
    ],
)
def test_bad_input_is_named(run, monkeypatch, command, text, message):
    monkeypatch.setattr(yttm_commands, "LARGEST_BLOCK", 16)
    monkeypatch.setattr(yttm_commands, "LONGEST_LINE", 100)
    assert message in run(command, text, status=2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"2 1\n97 5\n9601 4\n4 5 6\n1 0 2 3\n", "a model of YouTokenToMe itself"),
        (b"\x00\xff\x01", "not a tokenizer.json"),
        (b"", "not a tokenizer.json"),
        (b'{"a": 1}', "not a tokenizer.json"),
        (None, "no tokenizer at"),
    ],
)
def test_a_file_that_is_no_model_is_named(run, tmp_path, monkeypatch, content, message):
    monkeypatch.chdir(tmp_path)
    if content is not None:
        (tmp_path / "model").write_bytes(content)
    assert message in run("vocab", model="model", status=2)


def start(model, *flags, stdout=subprocess.PIPE):
    command = [sys.executable, "-m", "evenlex", "encode", "--model", model, "--output_type", "id"]
    pipes = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": subprocess.PIPE}
    return subprocess.Popen([*command, *flags], bufsize=0, **pipes)


def test_a_stream_answers_each_line_and_ends_quietly_when_its_reader_leaves(tiny):
    with start(tiny, "--stream") as process:
        for line, ids in [(b"ab\n", b"14 \n"), (b"abc c\n", b"17 1 6 \n")]:
            process.stdin.write(line)
            assert process.stdout.readline() == ids
        process.stdout.close()
        process.stdin.write(b"ab\n")
        assert b"Error" not in process.stderr.read()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_reported(tiny):
    with open("/dev/full", "wb") as full, start(tiny, stdout=full) as process:
        _, errors = process.communicate(b"ab\n")
    assert process.returncode == 2
    assert errors.endswith(b"Cannot write to standard output: No space left on device.\n")
