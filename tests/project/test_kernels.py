"""What `kernels/jit.py` promises, which rests on private parts of Numba."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import evenlex
from evenlex.cache import cache_folder
from evenlex.kernels.words import count_characters

SCRIPT = """
import numpy as np
from evenlex.kernels.merge.ledgers import ENTRY, rehash
rehash(np.zeros(1, ENTRY), np.zeros(2, ENTRY))
if rehash.stats.cache_misses:
    print("counting" if "NRT_incref" in rehash.inspect_llvm(*rehash.signatures) else "lean")
"""


def test_tests_run_with_bounds_checks():
    with pytest.raises(IndexError):
        count_characters(np.zeros(1, np.uint8), np.array([0, 9]), np.zeros(1, np.int64))


def test_kernels_compile_once_for_each_version_of_any_kernel_source(tmp_path):
    shutil.copytree(Path(evenlex.__file__).parent, tmp_path / "evenlex")

    def compiles():
        environment = os.environ | {"EVENLEX_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, "-c", SCRIPT]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return "Compiling kernels" in done.stderr, done.stdout, done.returncode

    assert compiles() == (True, "lean\n", 0)
    assert compiles() == (False, "", 0)
    with open(tmp_path / "evenlex/kernels/merge/table.py", "a") as helpers:
        helpers.write("# changed\n")
    assert compiles() == (True, "lean\n", 0)


def test_a_cache_that_cannot_be_written_gives_way_to_a_temporary_one(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("EVENLEX_CACHE", str(tmp_path / "file"))
    assert os.access(cache_folder("unwritable"), os.W_OK)
