import os
from pathlib import Path

import pytest

from evenlex import UserError
from internals import storage
from sources.corpora import load, plan, save


@pytest.fixture(params=["local", "s3"])
def root(request, tmp_path):
    base = request.getfixturevalue("bucket") if request.param == "s3" else tmp_path
    return f"{base}/my données [v2]"


def make(root, *names):
    for name in names:
        save(f"{root}/{name}", [f"{name}\n"])


def test_wildcards_and_what_lies_beside_the_data(root):
    make(root, "en/train/0.txt", "en/train/1.TXT", "en/test/0.txt", "fr/train/[0].txt")
    clutter = ("_SUCCESS", ".0.txt.crc", "._0.txt", "README.txt", "_temporary/0.txt", "0.txt~")
    for name in clutter:
        save(f"{root}/en/train/{name}", b"\xff")
    expected = {"en": ["en/train/0.txt\n", "en/train/1.TXT\n"], "fr": ["fr/train/[0].txt\n"]}
    for pattern in ("{language}/train/*.txt", "{language}/train/", "{language}/tr?in/**/*"):
        assert load(f"{root}/{pattern}") == expected
    assert load(f"{root}/**/0.txt") == {"und": ["en/test/0.txt\n", "en/train/0.txt\n"]}
    assert load(f"{root}/fr/train/[0].txt", language="x") == {"x": expected["fr"]}
    assert len(load(root)["und"]) == 4


def test_many_languages_with_include_exclude_and_aliases(root):
    names = [f"l{i:02}_Latn" for i in range(20)]
    make(root, *(f"{name}/a.txt" for name in [*names, "l00_Latn_removed", "und_Cyrl"]))
    path = f"{root}/{{language}}/*.txt"
    assert list(load(path, exclude=["*_removed", "und_*"])) == names
    assert load(path, include=["one", "l02_Latn"], aliases={"l01_Latn": "one"}) == {
        "one": ["l01_Latn/a.txt\n"],
        "l02_Latn": ["l02_Latn/a.txt\n"],
    }
    with pytest.raises(UserError, match=r"no language l01_latn.*Did you mean l01_Latn"):
        plan(path, include=["l01_latn", "l02_Latn"])
    with pytest.raises(UserError, match="exclude leaves none"):
        plan(path, exclude="*")


def test_a_language_within_a_name():
    make(".", "c4-zh-Latn.tfrecord-0.json.gz", "c4-ja.tfrecord-1.json.gz")
    assert list(load("c4-{language}.tfrecord-*.json.gz")) == ["ja", "zh-Latn"]
    make(".", "cs/cs_part_0.txt", "cs/sk_part_0.txt", "zh_min/zh_min_part_0.txt")
    assert load("{language}/{language}_part_*.txt") == {
        "cs": ["cs/cs_part_0.txt\n"],
        "zh_min": ["zh_min/zh_min_part_0.txt\n"],
    }


def test_hive_folders():
    names = ["lang=__HIVE_DEFAULT_PARTITION__/y=1/0.parquet", "lang=fr%20CA/y=1/0.parquet"]
    make("d", *names)
    expected = {"und": [f"{names[0]}\n"], "fr CA": [f"{names[1]}\n"]}
    assert load("d", language_column="lang") == expected
    assert load("d/lang={language}/**/*.parquet") == load("d/{language}") == expected


def test_links_are_followed_once_and_dangling_ones_refused():
    make("elsewhere", "a.txt")
    os.mkdir("d")
    os.symlink("../elsewhere", "d/en")
    os.symlink("../d", "elsewhere/loop")
    assert load("d/{language}") == {"en": ["a.txt\n"]}
    os.symlink("nowhere", "elsewhere/b.txt")
    with pytest.raises(UserError, match=r"b\.txt"):
        load("d/{language}")


def test_no_match_says_what_is_there(root):
    make(root, "en.txt", "more/fr.txt")
    with pytest.raises(UserError, match=r"No file matches .*\.parquet.* holds en\.txt, more/\."):
        plan(f"{root}/{{language}}.parquet")
    with pytest.raises(UserError, match="No file matches"):
        plan(f"{root}/absent/a.txt")


def test_a_file_of_unknown_format_is_not_passed_over():
    save("d/a.txt")
    save("d/b.xml", b"text\n")
    with pytest.raises(UserError, match=r"b\.xml: .*set format"):
        plan("d")


def test_many_small_files_are_planned_without_opening_them(monkeypatch):
    for i in range(500):
        Path(f"l{i}").mkdir()
        for j in range(4):
            os.link(save("a.parquet") if i == j == 0 else "a.parquet", f"l{i}/{j}.parquet")
    opened, open_file = [], storage.open_file
    monkeypatch.setattr(storage, "open_file", lambda file: opened.append(file) or open_file(file))
    shards = plan("{language}/*.parquet")
    assert (len(shards), len({shard.language for shard in shards})) == (2000, 500)
    assert len(opened) < 100


def test_the_working_directory_is_no_pattern(monkeypatch):
    make("what? {language}", "en.txt")
    monkeypatch.chdir("what? {language}")
    assert load("{language}.txt") == {"en": ["en.txt\n"]}


def test_a_pattern_in_a_buckets_name():
    with pytest.raises(UserError, match="bucket's name"):
        load("memory://corpus-{language}/a.txt")
