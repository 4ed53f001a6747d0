"""What only counting can tell about a source with `language_column`."""

import json

import pytest

import evenlex


def config(folder, **settings):
    rows = [{"lang": "first", "text": f"cd {i:04}"} for i in range(2000)]
    rows += [{"lang": "last", "text": "ab ab ab a"}] * 20_000
    file = folder / "a.jsonl"
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    source = {"path": file, "language_column": "lang", **settings}
    return {"output": folder / "run", "corpus": [source], "trainer": {"num_merges": 1}}


def test_an_included_language_that_no_row_has_is_refused(tmp_path):
    with pytest.raises(evenlex.UserError, match="has lost in column lang"):
        evenlex.train(config(tmp_path, include=["first", "lost"]))
