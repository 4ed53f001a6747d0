import json
import os
import pty
import re
import subprocess
import sys

from internals import imports, progress


def test_a_log_gets_plain_lines_with_rate_and_time_left(capsys, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    with progress.stage("Counting", 4_000_000) as advance:
        advance(1_000_000)
        advance(3_000_000)
    first, last = capsys.readouterr().err.splitlines()
    assert re.fullmatch(r"Counting: 1\.0 MB in [\d.]+ s, [\d.]+ \wB/s, \d+ s left", first)
    assert re.fullmatch(r"Counting: 4\.0 MB in [\d.]+ s, [\d.]+ \wB/s", last)


def test_json_lines_and_silence(capsys):
    for style in ("json", "silent"):
        with progress.using(style), progress.stage("Merging", 5, "merges") as advance:
            advance(5)
            progress.note("hello")
    lines = list(map(json.loads, capsys.readouterr().err.splitlines()))
    assert lines == [{"note": "hello"}, {"stage": "Merging", "current": 5, "total": 5}]


def test_a_terminal_gets_a_bar():
    script = imports("progress") + "with progress.stage('[b]old', 9, 'merges') as go: go(3)"
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "PYTHONUTF8": "1"}
    subprocess.run([sys.executable, "-c", script], stderr=theirs, env=environment, check=True)
    shown = os.read(ours, 65536).decode()
    assert all(part in shown for part in ("[b]old", "━", "merges/s", "s left"))
