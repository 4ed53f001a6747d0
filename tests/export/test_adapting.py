"""Real models from the Hub, adapted as the manual and the notebook say."""

import json
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import evenlex
from trained import sample
from trainers.corpora import lines

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
NEW_SCRIPTS = {"tir_Ethi": "ሀለሐመረሰሸቐበተኸዐ", "khm_Khmr": "កខគងចដតនបមាិុេ"}
CHECKS = """
import json, pathlib

old, before = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name)
code = pathlib.Path(json.decoder.__file__).read_text()
assert code.isascii() and tokenizer.encode(code) == old.encode(code)
chat = [{"role": "user", "content": "Which river runs through Cairo?"}]
prompt = tokenizer.apply_chat_template(chat, return_tensors="pt")["input_ids"]
assert prompt[0].tolist() == old.apply_chat_template(chat)["input_ids"]
logits = adapted.float()(prompt).logits
assert logits.shape[-1] == len(tokenizer) == len(old) + len(new) >= len(old) + 500
expected = before.float()(prompt).logits  # a product of another shape rounds otherwise
torch.testing.assert_close(logits[..., : len(old)], expected, atol=1e-4, rtol=0)
for file in pathlib.Path("corpus").glob("*_[EK]*.txt"):
    text = file.read_text("utf-8")[:1000]
    assert len(tokenizer.encode(text)) < 0.5 * len(old.encode(text))
    assert tokenizer.decode(tokenizer.encode(text)) == text
rows, (token, pieces) = adapted.get_input_embeddings().weight, new["id", "old_ids"].row(-1)
torch.testing.assert_close(rows[token], rows[pieces].mean(dim=0), atol=0.01, rtol=0.01)
"""


def run_online(script, folder, needs_torch=True):
    """Run a script where the real Hub answers. TORCH_PREFIX is a conda environment with torch."""
    env = {name: value for name, value in os.environ.items() if name != "HF_ENDPOINT"}
    if needs_torch:
        prefix = env.get("TORCH_PREFIX") or pytest.skip("TORCH_PREFIX is not set")
        env["LD_PRELOAD"] = f"{prefix}/lib/libstdc++.so.6"  # newer than the system's
        torch = sysconfig.get_path("purelib", vars={"base": prefix})
        paths = [env.get("PYTHONPATH"), sysconfig.get_path("purelib"), torch]
        env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    subprocess.run([sys.executable, "-c", script], cwd=folder, env=env, check=True, timeout=280)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "corpus").mkdir()
    texts = {name: lines(400, 0, [letters]) for name, letters in NEW_SCRIPTS.items()}
    for name, own in (texts | {"others": sample("corpus")}).items():
        (tmp_path / f"corpus/{name}.txt").write_text("\n".join(own), "utf-8")
    return tmp_path


def test_the_manual_adapts_a_chat_model(folder):
    page = (ROOT / "docs/adapting.md").read_text("utf-8")
    run_online("".join(re.findall(r"^```py\n(.*?)^```", page, re.M | re.S)) + CHECKS, folder)


def test_the_notebook_runs(tmp_path):
    run_online(
        "import nbclient, nbformat\n"
        f"book = nbformat.read({str(ROOT / 'notebooks/4-adapt-a-model.ipynb')!r}, 4)\n"
        "nbformat.write(nbclient.execute(book), 'done.ipynb')",
        tmp_path,
    )
    outputs = str(
        [c.get("outputs") for c in json.loads((tmp_path / "done.ipynb").read_text())["cells"]]
    )
    hindi, english = ([*map(int, pair)] for pair in re.findall(r"(\d+) -> (\d+) tokens", outputs))
    assert hindi[1] < 0.8 * hindi[0] and english[1] == english[0]
    assert "Paris" in outputs


def test_xlm_roberta_gets_more_pieces(folder):
    name = "FacebookAI/xlm-roberta-base"
    trainer = {"type": "unigram", "extend": name, "vocab_size": 250_302}
    config = {"output": "run", "corpus": "corpus/*_*.txt", "trainer": trainer}
    script = f"from evenlex.export import export\nexport({name!r}, 'tokenizer.json', 'old')\n"
    run_online(f"{script}import evenlex; evenlex.train({config})", folder, needs_torch=False)
    from transformers import AutoTokenizer

    old, new = (AutoTokenizer.from_pretrained(folder / own) for own in ("old", "run"))
    assert old.get_vocab().items() < new.get_vocab().items()
    assert (len(new), new.cls_token, new.mask_token) == (250_302, "<s>", "<mask>")
    assert all(len(new.encode(line)) <= len(old.encode(line)) for line in sample("test"))
    held_out = " ".join(lines(20, 1, [NEW_SCRIPTS["tir_Ethi"]]))
    assert len(new.encode(held_out)) < 0.85 * len(old.encode(held_out))
    assert evenlex.open_run(folder / "run").vocabulary["old_ids"].count() == 300
