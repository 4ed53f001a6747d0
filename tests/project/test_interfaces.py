"""Only `tests/internals.py` names private code, so that moving a source file breaks no test."""

import re
from pathlib import Path

import pytest

import evenlex
import internals

TESTS = Path(__file__).parents[1]
# The package's own names, the command's entry point, and the import paths in the manual.
PUBLIC = {
    *evenlex.__all__,
    *("cli.main", "evaluate.compare.compare", "export.export", "report.cost_chart", "sweep.sweep"),
}
TRAINER = r"trainers(\.\w+Trainer\b.*)?"
NOT_MODULES = {"__file__", "__all__", "__version__", "py", "yaml"}


def private_names(text):
    """It searches text, not syntax, so as to see scripts in strings and the targets of patches."""
    pattern = r"from evenlex\.?([\w.]*) import (\([^)]*\)|[\w, ]+)|\bevenlex\.([\w.]*\w)"
    found = []
    for module, imported, dotted in re.findall(pattern, text):
        names = re.findall(r"(\w+)(?: as \w+)?", imported)
        found += [dotted] if dotted else [f"{module}.{name}".lstrip(".") for name in names]
    return [
        name
        for name in found
        if not ({name, name.partition(".")[0]} & (PUBLIC | NOT_MODULES))
        and not re.fullmatch(TRAINER, name)
    ]


def test_no_other_file_names_private_code():
    files = set(TESTS.rglob("*.py")) - {TESTS / "internals.py", Path(__file__)}
    found = {file: private_names(file.read_text("utf-8")) for file in files}
    assert len(found) > 100 and {file: names for file, names in found.items() if names} == {}


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("from evenlex import (\n    UserError as Refusal,\n    storage,\n)", "storage"),
        ("script = 'from evenlex.cli import main, application; main()'", "cli.application"),
        ("import os, evenlex.run", "run"),
        ("setattr('evenlex.trainers.inputs.SIZE', 1)", "trainers.inputs.SIZE"),
    ],
)
def test_every_way_to_name_it_is_seen(text, name):
    assert private_names(text) == [name]


def test_every_listed_name_exists():
    """Otherwise a name that only a slow test's script uses would go stale unnoticed."""
    names = [*internals.MODULES, *(name for own in internals.OBJECTS.values() for name in own)]
    assert len(set(names)) == len(names)
    script = {}
    exec(internals.imports(*names), script)
    assert all(script[name] is getattr(internals, name) for name in names)
