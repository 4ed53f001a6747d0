"""CSV and TSV, as spreadsheets and corpora save them."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evenlex
from evenlex import UserError
from internals import Source
from sources.corpora import load, plan, read, save, skipped

CELLS = ["one, two; three | four\tfive", 'say "hi"', '"Opens', "two\nlines", "007", "NA", " é "]


def texts(name, content, **settings):
    return load(save(name, content.encode()), **settings).get("und", [])


def written(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_the_delimiter_is_the_one_that_shows_the_column(name, delimiter, quoting):
    rows = [["price, net", "text"], *enumerate(CELLS)]
    assert texts(name, written(rows, delimiter=delimiter, quoting=quoting)) == CELLS


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffid,text\r\n1,a\r\n2,b",
        "Sentences, second export;\n\nid;text;n\n1;a;\n2;b;\n",
        "sep=;\nid;text\n1;a\n2;b\n",
        "\n,,\nid,text,,\n1,a,,\n,,,\n\n2,b\n",
        'id, text\n1, "a"\n2, b\n',
        'id, text\n1,"a"\n2, b\n',
        " id ,text \r1,a\r2,b\r",
        ",text\n0,a\n1,b\n",
        "text\na\n\nb\n",
    ],
)
def test_untidy_files(content):
    assert texts("a.csv", content) == ["a", "b"]


def test_a_row_of_data_is_not_taken_for_the_header():
    with pytest.raises(UserError, match="no column text, only 1, word"):
        texts("a.csv", "1,word\n2,text\n3,line\n")


def test_excels_unicode_text():
    save("a.txt", written([["n", "text"], *enumerate(CELLS)], delimiter="\t").encode("utf-16"))
    assert load("a.txt", format="csv", encoding="utf-16") == {"und": CELLS}


@pytest.mark.parametrize(
    "sentences",
    [
        ['"Stop," she said.', "plain", '"Whole."'],
        ['"Whole."', '"Never closed', "plain"],
        ['"Opens', "plain", 'and "this" follows'],
        ['a 5" disk', "plain"],
    ],
)
def test_a_corpus_without_quoting_keeps_its_quotation_marks(sentences):
    content = "".join(f"{i}\t{cell}\tx\n" for i, cell in enumerate(["text", *sentences]))
    assert texts("a.tsv", content) == sentences


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
@pytest.mark.parametrize("row", ["{}", "1@{}", "{}@1", "1@{}@2"])
def test_an_opening_quotation_mark_never_swallows_rows(name, row):
    row, sentences = row.replace("@", "," if name == "a.csv" else "\t"), ['"One', "two", 'three"']
    content = "".join(row.format(cell) + "\n" for cell in ["text", *sentences])
    with pytest.raises(UserError, match=r"line 2: .*two ways.*quote: none"):
        texts(name, content, skip_invalid=True)
    assert texts(name, content, quote="none") == sentences
    assert len(texts(name, content, quote='"')) == 1


@pytest.mark.parametrize("rows", ['1,"One\n2,two\n', '1,"One" two\n', '1,"a, b"\n2,"cut of'])
def test_broken_quoting_is_refused_even_when_skipping(rows):
    with pytest.raises(UserError, match=r"a\.csv, line [23]: .*quote: none"):
        texts("a.csv", f"id,text\n{rows}", skip_invalid=True)


def test_a_whole_sentence_in_quotation_marks():
    assert texts("a.csv", 'id,text\n1,"Yes."\n') == ["Yes."]
    with pytest.raises(UserError, match="two ways"):
        texts("a.tsv", 'id\ttext\n1\t"Yes."\n')


def test_a_later_cell_settles_a_doubt():
    cells = ["Dear A\nThanks, B", "a, b"]
    assert texts("a.csv", written([["id", "text"], *enumerate(cells)])) == cells


@settings(max_examples=300, derandomize=True)
@given(st.lists(st.text('ab ",\t\n', max_size=6).map("x{}".format), max_size=4), st.booleans())
def test_what_a_csv_writer_saved_is_read_or_refused_as_ambiguous(cells, tabs):
    content = written([["id", "text"], *enumerate(cells)], delimiter="\t" if tabs else ",")
    assert texts("a.csv", content, quote='"') == cells
    try:
        assert texts("a.csv", content) == cells
    except UserError as error:
        assert "two ways" in str(error)


@settings(max_examples=300, derandomize=True)
@given(st.lists(st.from_regex(r'"?a( "?b"?)?"?', fullmatch=True), max_size=5))
def test_unquoted_tsv_is_read_or_refused_as_ambiguous(cells):
    content = "".join(f"1\t{cell}\n" for cell in ["text", *cells])
    if '""' not in content:  # which only a writer of quoted cells is taken to produce
        try:
            assert texts("a.tsv", content) == cells
        except UserError as error:
            assert "two ways" in str(error)


def test_overrides():
    content = "id:text\n1:'a:b'\n2:\"c\"\n"
    assert texts("a.csv", content, delimiter=":", quote="'") == ["a:b", '"c"']
    with pytest.raises(UserError, match=r"no column text, only id:text.*set delimiter"):
        texts("a.csv", content)
    identities = [plan("a.csv", delimiter=":", quote=quote)[0].identity for quote in ("'", "none")]
    assert identities[0] != identities[1]
    assert Source(path="a", delimiter="\\t").delimiter == "\t"
    for wrong in ({"delimiter": ", "}, {"quote": "no"}, {"delimiter": "'", "quote": "'"}):
        with pytest.raises(UserError, match=r"one character|must differ"):
            evenlex.count({"output": "run", "corpus": [{"path": "a", **wrong}]})


@pytest.mark.parametrize(
    ("row", "message"), [(b"2,b,c", "3 cells"), (b"2", "1 cells"), (b'2,"\xff\n"', "UTF-8")]
)
def test_bad_rows(row, message):
    save("a.csv", b'id,text\n1,"a\nb"\n' + row + b"\n3,c\n")
    with pytest.raises(UserError, match=f"a.csv, line 4: .*{message}"):
        load("a.csv")
    shards = plan("a.csv", skip_invalid=True)
    assert (read(shards), skipped(shards)) == ({"und": ["a\nb", "c"]}, 1)


def test_a_long_cell_leaves_the_limit_of_the_process_alone():
    limit, cells = csv.field_size_limit(), ["a, " * 400_000, "b"]
    assert texts("a.csv", written([["id", "text"], *enumerate(cells)])) == cells
    assert csv.field_size_limit() == limit


def test_languages_and_counts():
    save("a.csv", b"lang;word;n\nno;ja;2\nNA;x;3\n")
    assert load("a.csv", text_column="word", language_column="lang") == {"no": ["ja"], "NA": ["x"]}
    assert load("a.csv", count_column="n") == {"und": ["ja", "x"]}
