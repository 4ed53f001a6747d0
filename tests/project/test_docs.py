"""The manual is true: its examples run, its links lead somewhere, and its reference is current."""

import json
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml

from internals import load_config, parse_value

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def shell(script, folder):
    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    folder = tmp_path_factory.mktemp("started")
    shell("evenlex init && evenlex train evenlex.yaml", folder)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "(?:sh|python)")], ids=lambda page: page.name
)
def test_examples_run(page, started, tmp_path):
    """Blocks marked `console` need a cluster, a network or a corpus, and are not run."""
    shutil.copytree(started, tmp_path, dirs_exist_ok=True)
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    shell("".join(blocks(page, "sh")) + "python example.py", tmp_path)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "yaml")], ids=lambda p: p.name)
def test_config_examples_are_valid(page):
    for block in blocks(page, "yaml"):
        assert load_config({"output": "out", "corpus": "text.txt", **parse_value(block)}).corpus


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_config_reference_is_current():
    for name, text in runpy.run_path(ROOT / "docs/generate.py")["files"]().items():
        assert (ROOT / "docs" / name).read_text("utf-8") == text, "run `make docs`"


def test_the_schema_accepts_the_example_configs_and_no_typo():
    schema = json.loads((ROOT / "docs/config.schema.json").read_text())
    for file in [*ROOT.glob("configs/*.yaml"), ROOT / "pipeline/evenlex/starter/evenlex.yaml"]:
        jsonschema.validate(yaml.safe_load(file.read_text("utf-8")), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"output": "o", "corpus": "c", "trainer": {"vocabsize": 1}}, schema)
