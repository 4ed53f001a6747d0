"""What `kernels/jit.py` promises, which rests on private parts of Numba."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import evenlex
from internals import decode_utf8, imports, kernels_intrinsics

SCRIPT = f"""
import numpy as np
{imports("ENTRY", "rehash")}
rehash(np.zeros(1, ENTRY), np.zeros(2, ENTRY))
if rehash.stats.cache_misses:
    print("counting" if "NRT_incref" in rehash.inspect_llvm(*rehash.signatures) else "lean")
"""


def test_tests_run_with_bounds_checks():
    with pytest.raises(IndexError):
        decode_utf8(np.zeros(1, np.uint8), np.array([0, 9]), np.zeros(9, np.int32), np.array([0]))


def test_kernels_compile_once_for_each_version_of_any_kernel_source(tmp_path):
    package = Path(evenlex.__file__).parent
    copy = shutil.copytree(package, tmp_path / "evenlex")

    def compiles():
        environment = os.environ | {"EVENLEX_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, "-c", SCRIPT]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return "Compiling kernels" in done.stderr, done.stdout, done.returncode

    assert compiles() == (True, "lean\n", 0)
    assert compiles() == (False, "", 0)
    with open(copy / Path(kernels_intrinsics.__file__).relative_to(package), "a") as helpers:
        helpers.write("# changed\n")
    assert compiles() == (True, "lean\n", 0)


COUNT = f"""
import os, sys
import numpy as np
{imports("decode_utf8")}

def replace(*paths, replace=os.replace):
    print("writing", flush=True)
    sys.stdin.readline()
    replace(*paths)

if "--pause" in sys.argv:
    os.replace = replace
out = np.zeros(1, np.int64)
text = np.frombuffer("aé€".encode(), np.uint8).copy()
decode_utf8(text, np.array([0, 6]), np.zeros(6, np.int32), out)
print(out[0], "compiled" if decode_utf8.stats.cache_misses else "loaded")
"""


def start(cache, *arguments, variables=(), **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    environment = os.environ | {"EVENLEX_CACHE": str(cache)} | dict(variables)
    command = [sys.executable, "-c", COUNT, *arguments]
    return subprocess.Popen(command, env=environment, text=True, **pipes, **options)


def finish(process, note=""):
    out, err = process.communicate(timeout=100)
    assert process.returncode == 0 and note in err, err
    return out.splitlines()[-1]


def files(cache):
    return [path for path in cache.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        pytest.param(lambda data: b"", marks=pytest.mark.slow),
        pytest.param(lambda data: data[:900] + bytes(512) + data[1412:], marks=pytest.mark.slow),
    ],
    ids=["truncated", "empty", "zeroed"],
)
def test_a_damaged_cache_heals(tmp_path, damage):
    assert finish(start(tmp_path)) == "3 compiled"
    for file in files(tmp_path):
        file.write_bytes(damage(file.read_bytes()))
    assert finish(start(tmp_path)) == "3 compiled"
    assert finish(start(tmp_path)) == "3 loaded"


@pytest.mark.slow
def test_a_disk_that_fills_up_leaves_nothing_in_the_cache(tmp_path):
    full = start(tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)))
    assert finish(full, note="set EVENLEX_CACHE") == "3 compiled"
    assert not files(tmp_path)
    assert [finish(start(tmp_path)) for _ in range(2)] == ["3 compiled", "3 loaded"]


@pytest.mark.slow
def test_a_cache_that_cannot_be_made_is_done_without(tmp_path):
    (tmp_path / "file").touch()
    assert finish(start(tmp_path / "file"), note="Not a directory") == "3 compiled"


@pytest.mark.slow
def test_different_processors_write_to_one_cache_at_once(tmp_path):
    machines = [{}, {"NUMBA_CPU_NAME": "generic"}]
    writers = [start(tmp_path, "--pause", variables=machine) for machine in machines]
    assert [writer.stdout.readline() for writer in writers] == ["writing\n"] * 2
    assert [finish(writer) for writer in writers] == ["3 compiled"] * 2
    assert [finish(start(tmp_path, variables=machine)) for machine in machines] == ["3 loaded"] * 2
    assert len({file.read_bytes() for file in files(tmp_path)}) == 2
