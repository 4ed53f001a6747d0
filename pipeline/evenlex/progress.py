"""Progress and notes, on stderr: bars on a terminal, plain lines in a log, JSON lines, or none."""

import json
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

Style = Literal["auto", "json", "silent"]
Advance = Callable[[int], None]
Show = Callable[[int, str], None]  # takes the amount done and its description

SECONDS_BETWEEN_LINES = 10.0
SECONDS_BETWEEN_JSON = 1.0

_style: Style = "auto"  # of the process, not of a context: worker threads report too


@contextmanager
def using(style: Style) -> Iterator[None]:
    global _style
    before, _style = _style, style
    try:
        yield
    finally:
        _style = before


def note(message: str) -> None:
    if _style != "silent":
        _write("note", message, message)


def warn(message: str) -> None:
    """Say something that the user should act on. Warnings are shown in every style."""
    _write("warning", message, f"Warning: {message}")


def _write(kind: str, message: str, plain: str) -> None:
    _print_line(json.dumps({kind: message}) if _style == "json" else plain)


def _print_line(line: str) -> None:
    """In one write, so that lines from two threads do not mix."""
    print(f"{line}\n", end="", file=sys.stderr, flush=True)


def amount(number: float, unit: str = "bytes") -> str:
    """`1.5 GB`, or `64,000 merges`."""
    if unit != "bytes":
        return f"{number:,.0f} {unit}"
    for power, name in ((12, "TB"), (9, "GB"), (6, "MB"), (3, "kB")):
        if number >= 10**power:
            return f"{number / 10**power:.1f} {name}"
    return f"{number:.0f} B"


@contextmanager
def stage(name: str, total: int | None, unit: str = "bytes") -> Iterator[Advance]:
    """Show a stage while it runs. Any thread may call the yielded function with work just done."""
    start, done, lock = time.monotonic(), 0, threading.Lock()

    def advance(more: int) -> None:
        nonlocal done
        with lock:
            done += more
            show(done, _describe(done, total, unit, time.monotonic() - start))

    display = _bar if _style == "auto" and sys.stderr.isatty() else _lines
    with display(name, total) as show:
        yield advance


def _describe(done: int, total: int | None, unit: str, seconds: float) -> str:
    rate = done / max(seconds, 1e-6)
    text = f"{amount(done, unit)} in {seconds:.1f} s"
    if unit != "percent":
        text += f", {amount(rate, unit)}/s"
    if total and 0 < done < total:
        text += f", {(total - done) / rate:.0f} s left"
    return text


@contextmanager
def _bar(name: str, total: int | None) -> Iterator[Show]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = (
        TextColumn("{task.description:<10}", markup=False),
        BarColumn(bar_width=20),
        TextColumn("{task.fields[text]}", markup=False),
    )
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bars:
        task = bars.add_task(name, total=total, text="")
        yield lambda done, text: bars.update(task, completed=done, text=text)
        bars.update(task, total=1, completed=1)


@contextmanager
def _lines(name: str, total: int | None) -> Iterator[Show]:
    interval = SECONDS_BETWEEN_JSON if _style == "json" else SECONDS_BETWEEN_LINES
    due, unshown = time.monotonic() + interval, ""

    def show(done: int, text: str) -> None:
        nonlocal due, unshown
        record = {"stage": name, "current": done, "total": total}
        unshown = json.dumps(record) if _style == "json" else f"{name}: {text}"
        if time.monotonic() >= due:
            flush()
            due = time.monotonic() + interval

    def flush() -> None:
        nonlocal unshown
        if unshown and _style != "silent":
            _print_line(unshown)
        unshown = ""

    yield show
    flush()
