"""The commands, run in this process, which spares each the start of Python."""

import json
import os
import re
import tempfile
from pathlib import Path
from unittest import mock

import pyarrow as pa
from typer.testing import CliRunner

from internals import application


def invoke(*arguments, **options):
    """Typer's result. What the command has tuned in this process is put back."""
    pool = pa.default_memory_pool()
    try:
        with mock.patch.dict(os.environ):
            return CliRunner().invoke(application(), list(map(str, arguments)), **options)
    finally:
        pa.set_memory_pool(pool)


def printed(*arguments):
    """The output of a command that must succeed. A refusal is raised, as a `UserError`."""
    result = invoke(*arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def check(config):
    """What `evenlex check` prints for a config that is given as a dict."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "config.yaml")
        file.write_text(json.dumps(config, default=str, ensure_ascii=False), "utf-8")
        return printed("check", file)


def check_warnings(config):
    return re.findall(r"^Warning: (.*)", check(config), re.M)
