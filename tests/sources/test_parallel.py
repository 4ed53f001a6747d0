import pytest

from evenlex import UserError
from internals import NotParallel, Source, read_parallel
from sources.corpora import save

EXPECTED = {"de": ["eins", " zwei ", "drei"], "en": ["one", "two", "three"]}


def parallel(path="dev", languages=None, **settings):
    path = "dev/{language}.*" if path == "dev" else path
    return {
        k: v.to_pylist() for k, v in read_parallel(Source(path=path, **settings), languages).items()
    }


@pytest.fixture
def english():
    save("dev/en.txt", b"one\ntwo\nthree\n")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("de.txt", b"eins\n zwei \ndrei"),
        ("de.TXT", b"\xef\xbb\xbfeins\r\n zwei \r\ndrei\r\n\r\n \r\n"),
        ("de.jsonl.gz", EXPECTED["de"]),
        ("de.jsonl", b'{"text":"eins\\n"}\n\n{"text":" zwei "}\n{"text":"drei"}'),
        ("de.parquet", {"id": [7, 8, 9], "text": EXPECTED["de"]}),
    ],
)
def test_forms(english, name, content):
    save(f"dev/{name}", content)
    assert parallel() == EXPECTED


def test_blank_lines_that_all_share_are_dropped():
    save("dev/en.txt", b"\none\n\ntwo\nthree\n")
    save("dev/de.txt", b"\neins\n \n zwei \ndrei\n")
    assert parallel() == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"eins\n\nzwei\ndrei\n", r"de\.txt, line 2: de has a blank"),
        (b"eins\n\nzwei\n", r"de\.txt, line 2: de has a blank"),
        (b"eins\n\xff\ndrei\n", r"de\.txt, line 2: de has a blank or unreadable"),
        (b"eins\nzwei\n", r"de\.txt: de has 2 lines but en has 3"),
    ],
)
def test_misalignment_is_refused(english, content, message):
    save("dev/fr.txt", b"un\ndeux\ntrois\n")
    save("dev/de.txt", content)
    with pytest.raises(NotParallel, match=message):
        parallel(skip_invalid=True)


def test_join_on_id():
    save("dev/en.parquet", {"id": [10, 2, 1], "text": ["three", "two", "one"]})
    save("dev/de.jsonl", {"id": ["2", 10.0, 1], "text": [" zwei ", "drei", "eins"]})
    assert parallel() == EXPECTED
    save("dev/de.jsonl", {"id": [1, 2, 11], "text": EXPECTED["de"]})
    with pytest.raises(NotParallel, match="en has no text for id 11, which de has"):
        parallel()


def test_ids_that_contradict_the_order_of_a_text_file(english):
    save("dev/de.jsonl", {"id": [1, 2, 3], "text": EXPECTED["de"]})
    save("dev/fr.jsonl", {"id": [2, 1, 3], "text": ["deux", "un", "trois"]})
    with pytest.raises(NotParallel, match="in another order"):
        parallel()


def test_one_file_with_a_language_column():
    text = ["two", "eins", "one", "drei", " zwei ", "three"]
    languages = ["en", "de", "en", "de", "de", "en"]
    save("all.jsonl", {"id": [2, 1, 1, 3, 2, 3], "lang": languages, "text": text})
    assert parallel("all.jsonl", language_column="lang") == EXPECTED
    assert list(parallel("all.jsonl", ["de"], language_column="lang")) == ["de"]


def test_only_the_wanted_languages_are_read(english):
    save("dev/xx.txt", b"")
    assert parallel(languages=["en", "absent"]) == {"en": EXPECTED["en"]}
    assert parallel(languages=["absent"]) == {}
    with pytest.raises(UserError, match="xx has no text"):
        parallel()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("eins\u2028zwei\ndrei\n", r"line 1, holds U\+2028 LINE SEPARATOR"),
        ("eins\nzwei\x85drei\n", r"line 2, holds U\+0085 NEXT LINE"),
        ("eins\nzw\rei\ndrei\n", r"line 2, holds U\+000D CARRIAGE RETURN"),
        ("eins\r\r\nzwei\r\r\ndrei\r\r\n", r"line 1, holds U\+000D CARRIAGE RETURN"),
        ("eins\n\u200b\nzwei\ndrei\n", r"line 2: .* only U\+200B ZERO WIDTH SPACE"),
        ("eins\n\xa0\ndrei\n", r"line 2: .* only U\+00A0 NO-BREAK SPACE"),
    ],
)
def test_an_invisible_cause_is_named(english, content, message):
    save("dev/de.txt", content.encode())
    with pytest.raises(NotParallel, match=rf"de\.txt, {message}"):
        parallel()


def test_invisible_characters_in_a_last_line_or_an_id():
    save("dev/en.txt", "one\ntwo\nthree\n\ufeff\n\x1a".encode())
    save("dev/de.csv", "id,text\n1,eins\n\u200b2, zwei \n3\xa0,drei\n".encode())
    save("dev/fr.jsonl", {"id": [1, 2, 3], "text": ["un", "deux", "trois"]})
    assert parallel() == EXPECTED | {"fr": ["un", "deux", "trois"]}
