"""The main job runs from a clean install, outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import evenlex

ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    done = subprocess.run(command, env=environment, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr


def files(folder):
    return {
        path for path in folder.rglob("*") if "__pycache__" not in path.parts or ".nb" in path.name
    }


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize(("origin", "versions"), [("wheel", "lowest-direct"), ("git", "highest")])
def test_a_clean_install_trains_the_same_tokenizer(origin, versions, tmp_path, monkeypatch):
    package, venv = f"evenlex @ git+{ROOT.as_uri()}", tmp_path / "venv"
    if origin == "wheel":
        run(*UV, "build", "--wheel", "--out-dir", tmp_path, ROOT)
        [package] = tmp_path.glob("*.whl")
    run(*UV, "venv", "--python", sys.executable, venv)
    wanted = tmp_path / "requirements.txt"  # uv lowers only what is asked for directly
    run(
        *UV,
        "pip",
        "compile",
        "--resolution",
        versions,
        "--python",
        venv,
        "-o",
        wanted,
        ROOT / "pyproject.toml",
    )
    run(*UV, "pip", "install", "--python", venv, "-r", wanted, package)

    installed = files(venv)
    run(venv / "bin/evenlex", "init", cwd=tmp_path)
    run(venv / "bin/evenlex", "train", "evenlex.yaml", cwd=tmp_path)
    assert files(venv) == installed  # root may write anywhere, so look instead of forbidding it

    monkeypatch.chdir(tmp_path)
    here = evenlex.train("evenlex.yaml", ["output=here"])
    assert (
        evenlex.open_run("runs/quickstart").files["tokenizer.json"] == here.files["tokenizer.json"]
    )
