import json
import os
import sys
from pathlib import Path

import pytest

from servers.s3 import bucket, s3_server  # noqa: F401

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


def test_notebooks_are_stored_without_outputs():
    cells = [c for file in NOTEBOOKS.glob("*.ipynb") for c in json.loads(file.read_text())["cells"]]
    assert cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("1-first-run", ["No problems found", "Standard BPE", "<svg"]),
        (
            "2-fairness",
            ["variant=window", "held-out Gini", "Mean cost against Gini", "Tokens saved"],
        ),
        ("3-object-storage", ["seen_once", "hin_Deva"]),
    ],
)
def test_notebook_runs(name, shown, tmp_path, monkeypatch, request):
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    if "storage" in name:
        monkeypatch.setenv("EVENLEX_BUCKET", request.getfixturevalue("bucket"))
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = json.dumps([cell.get("outputs") for cell in notebook.cells])
    assert [text for text in shown if text not in outputs] == []
