"""The same rows from a file however it was saved, and no silent misreading of one that is broken."""

import csv
import io
import json
import unicodedata
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from dubclf.reading import files, lines
from dubclf.reading.files import parse_table
from dubclf.reading.table import CUT_SHORT
from dubclf.support.errors import UserError
from support import HEADER, as_csv, messages

seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)
WORDS = [
    "Привет",
    "ёлка",
    "мой",
    "заказ",
    "№5",
    "NA",
    "null",
    "ok",
    "01",
    "=1+1",
    "«да»",
    'он "сам"',
    "a,b",
    "a;b",
    "\\",
]
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=5).flatmap(
    lambda words: st.sampled_from([" ", ", ", "; ", "\n", "\t"]).map(lambda joint: "Ещё " + joint.join(words))
)
row = st.tuples(
    texts,
    st.sampled_from(["оплата", "NA", "None", "01", "1"]),
    st.sampled_from(["да", ""]),
    st.sampled_from(["007", "7", "й"]),
)
tables = st.lists(row.map(list), min_size=3, max_size=8)


def read(content, name="labels.csv", wanted=HEADER):
    table = parse_table(Path(name), content.encode("utf-8") if isinstance(content, str) else content, wanted)
    positions = table.positions(wanted)
    return [[row.cells[at] for at in positions] for row in table.rows], table


@seeded
@given(tables, st.data())
def test_every_form_of_a_table_reads_back_the_same(rows, data):
    def choose(*options):
        return data.draw(st.sampled_from(options))

    separator, end = choose(",", ";", "\t"), choose("\n", "\r\n", "\r", "\r\r\n")
    encoding = choose("utf-8", "utf-8-sig", "utf-16", "cp1251")
    order, spell = data.draw(st.permutations(range(choose(4, 5)))), choose(str, str.upper, " {} ".format)
    pad, tail = choose(str, " {}  ".format), choose([], ["", ""])
    header = [spell([*HEADER, "note"][at]) for at in order] + tail
    body = [[pad([*cells, "x"][at]) for at in order] + tail for cells in rows]
    body.insert(2, choose([], [""] * len(header), header))
    titles = choose([], [["Выгрузка от 1 мая"], []], [["Отчёт", *[""] * (len(header) - 1)]])
    written = io.StringIO()
    csv.writer(
        written, delimiter=separator, lineterminator="\n", quoting=choose(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    ).writerows([*titles, header, *body])
    text = (choose("", f"sep={separator}\n") + written.getvalue()).replace("\n", end)
    if encoding != "cp1251":
        text = unicodedata.normalize(choose("NFC", "NFD"), text)
    assert read(text.encode(encoding))[0] == rows


@settings(seeded, max_examples=25)
@given(tables)
def test_workbooks_json_lines_and_parquet_read_the_same(rows):
    workbook, content = Workbook(), io.BytesIO()
    for cells in [["Выгрузка"], [], HEADER, *rows]:
        workbook.active.append(cells)
    workbook.save(content)
    assert read(content.getvalue(), "a.xlsx")[0] == rows
    records = [dict(zip(HEADER, cells, strict=True)) for cells in rows]
    assert read("".join(json.dumps(record) + "\n" for record in records), "a.jsonl")[0] == rows
    for indent in (None, 2):
        assert read(json.dumps(records, indent=indent), "a.json")[0] == rows
    content = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), content)
    assert read(content.getvalue(), "a.parquet")[0] == rows


@settings(seeded, max_examples=40)
@given(
    tables,
    texts,
    st.sampled_from(["utf-8", "utf-16", "cp1251"]),
    st.sampled_from(["a.csv", "a.jsonl"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_a_file_cut_at_any_byte_of_its_last_row_keeps_the_earlier_rows(rows, text, encoding, name, end):
    last = [text + ("" if encoding == "cp1251" else " 😊"), "оплата", "да", "новый"]

    def encode(table):
        records = "".join(
            json.dumps(dict(zip(HEADER, cells, strict=True)), ensure_ascii=False) + "\n" for cells in table
        )
        return (as_csv(table) if name == "a.csv" else records).replace("\n", end).encode(encoding)

    whole = encode([*rows, last])
    for cut in range(len(encode(rows)) + 1, len(whole) + 1):
        found, table = read(whole[:cut], name)
        assert found[: len(rows)] == rows
        if found[len(rows) :] == []:
            assert [fault.reason for fault in table.faults] == [CUT_SHORT]
        elif found[len(rows) :] != [last]:
            assert found[len(rows) :] == [[*last[:3], found[-1][3]]]
            assert "may be cut short" in str(table.warnings[0])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "last_row",
    [
        '"Ещё Привет\nПривет",оплата,да,',
        '"Ещё\nон ""сам""\nи всё",оплата,да,',
        '"Ещё\nПривет"  ,оплата,да,',
        '"Ещё\nПривет, как, дела","оплата',
    ],
)
def test_a_cut_last_row_of_several_lines_is_not_taken_for_a_broken_one(last_row, encoding):
    earlier = as_csv(messages(2))
    whole = (earlier + last_row).encode(encoding)
    for cut in range(len(earlier.encode(encoding)) + 1, len(whole)):
        rows, table = read(whole[:cut])
        assert rows == messages(2)
        assert [(fault.line, fault.reason) for fault in table.faults] == [(10, CUT_SHORT)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1251"])
def test_letters_and_line_ends_may_straddle_chunks(monkeypatch, encoding):
    monkeypatch.setattr(lines, "CHUNK_BYTES", 257)
    found, table = read(as_csv(messages(), lineterminator="\r\n").encode(encoding))
    assert found == messages()
    assert not table.faults


def test_a_whole_last_row_needs_no_line_end():
    found, table = read(as_csv(messages(3)).rstrip("\n"))
    assert (found, table.warnings) == (messages(3), [])


def test_a_language_models_code_fences_are_not_rows():
    for name, body in (("a.csv", "text,topic\nда,a"), ("a.jsonl", '{"text": "да"}')):
        found, table = read(f"```csv\n{body}\n```\n", name, ["text"])
        assert (found, [fault.is_broken for fault in table.faults], table.warnings) == ([["да"]], [False] * 2, [])


def test_spaces_around_quoted_cells():
    assert read('text , topic\n "да, нет" , "x" \n', wanted=HEADER[:2])[0] == [["да, нет", "x"]]


@pytest.mark.parametrize("later", ["", 'цитата "тут",оплата,низкая,d1\n', '"да, нет",оплата,низкая,d1\n'])
def test_a_stray_quote_costs_only_its_own_line(later):
    rows = as_csv(messages(5)).splitlines(keepends=True)
    found, table = read("".join([*rows[:4], '"' + rows[4], *rows[5:], later]))
    assert found[:19] == messages(5)[:3] + messages(5)[4:]
    assert len(found) == 19 + bool(later)
    assert [(fault.line, fault.last_line) for fault in table.faults] == [(5, 5)]


def test_a_stray_quote_just_before_a_cut_last_row_spares_the_row_between():
    found, table = read(as_csv(messages(2)) + '"раз,новый,,x\nдва,оплата,,x\nтр')
    assert found == [*messages(2), ["два", "оплата", "", "x"]]
    assert sorted(fault.line for fault in table.faults if fault.is_broken) == [10]


def test_two_stray_quotes_that_happen_to_pair_are_noticed():
    rows = messages(5)
    text = as_csv(rows).replace(rows[1][0], '"' + rows[1][0]).replace(rows[4][0], rows[4][0] + ' 15"')
    found, table = read(text)
    assert found == rows[:1] + rows[5:]
    assert [(fault.line, fault.last_line, fault.is_broken) for fault in table.faults] == [(3, 6, True)]


@pytest.mark.parametrize("broken", ["да, нет,оплата,низкая,d1", "да,оплата"])
def test_a_row_of_another_width_is_named_by_its_line(broken):
    found, table = read(f'text,topic,urgency,dialog\n"две\nстроки",a,b,c\n{broken}\nx,a,b,c\n')
    assert len(found) == 2
    assert [fault.line for fault in table.faults] == [4]


def test_a_repeated_header_may_bring_another_order():
    assert read("text,topic\nда,a\n\ufefftopic,text\nb,нет\n", wanted=HEADER[:2])[0] == [["да", "a"], ["нет", "b"]]


def test_rows_may_lack_an_unused_last_column():
    found, table = read("text,topic,note\nда,a,x\nнет,b\n", wanted=HEADER[:2])
    assert found == [["да", "a"], ["нет", "b"]]
    assert "line 3" in str(table.warnings[0])


def test_one_column_keeps_its_commas_and_empty_cells():
    assert read('text\nда, нет\n\n"a; b"\n\n', wanted=["text"])[0] == [["да, нет"], [""], ["a; b"]]


def test_json_values_stay_as_written_and_a_column_may_come_late():
    text = '{"text": "a"}\n' * 1200 + '{"text": "b", "topic": 1.10}\n{"text": "c", "topic": true}\n'
    assert read(text, "a.jsonl", HEADER[:2])[0][-2:] == [["b", "1.10"], ["c", "true"]]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"", "a.csv", "is empty"),
        (b"\n\n", "a.csv", "is empty"),
        (
            as_csv(messages(2)).encode("cp1251") + "курьер,a,b,c\n".encode(),
            "a.csv",
            "line 10 is UTF-8 and line 2 is not",
        ),
        (
            as_csv(messages(2)).encode() + "курьер,a,b,c\n".encode("cp1251"),
            "a.csv",
            "line 2 is UTF-8 and line 10 is not",
        ),
        (as_csv(messages(2)).encode() + b"\0\0\0\n", "a.csv", "line 10: there are zero bytes"),
        (as_csv([["я" * 600_000, "a", "b", "c"]]), "a.csv", "line 2: a cell is over the limit of 1 MB"),
        (as_csv([["z" * 2_000_000, "a", "b", "c"]]), "a.csv", "line 2: a cell is over the limit of 1 MB"),
        ("text,topic,urgency,dialog,Topic\n", "a.csv", "more than one column named 'topic'"),
        (b"PK", "a.xlsx", "not a whole .xlsx"),
        (b"PAR1", "a.parquet", "not a whole Parquet"),
        (b"x", "a.xls", "Save it as"),
        ('[\n{"text": "a"},\n{"text": ', "a.json", "not whole JSON from line 3"),
        ('{"rows": [\n{"text": "a"},\n{"text": ', "a.json", "not whole JSON from line 3"),
        ('[\n{\n"text": "a"\n}\n]\n', "a.jsonl", "and a .json file an array"),
        (
            as_csv(messages(2)).encode("utf-16") + as_csv(messages(2)).encode(),
            "a.csv",
            "line 10: the last row is unfin",
        ),
    ],
    ids=range(15),
)
def test_what_cannot_be_read_is_refused_with_its_cause(content, name, message):
    with pytest.raises(UserError, match=message):
        read(content, name)


@pytest.mark.parametrize(
    "content, name",
    [
        ('{"text": "a"}\r\n{"text": "b"}\r\n', "a.jsonl"),
        ('\ufeff[\n {\n  "text": "a"\n }\n]', "a.json"),
        ('{\n "rows": [{"text": "a"}]\n}', "a.json"),
        (b"PK\x03\x04\x14\0", "a.xlsx"),
        (b"PAR1\x15\x04", "a.parquet"),
    ],
    ids=range(5),
)
def test_another_format_copied_over_a_csv_is_told_its_name(content, name):
    with pytest.raises(UserError, match=f"Rename it to {name},"):
        read(content, "a.csv")


def test_a_file_over_the_limit_is_refused_unread(project, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    assert "over the limit of 2 GB" in project.refuse("prepare")


SLIPS = {
    "row": "{},оплата,низкая,d1",
    "quoted": '"{}, да",новая,,d2',
    "two lines": '"{}\nещё",оплата,низкая,d1',
    "open quote": '"{},иная,иная,иной',
    "closing quote": '{} 15",оплата,низкая,d1',
    "short": "{}",
    "wide": "{},a,b,c,d,e",
    "blank": "",
    "fence": "```",
    "markdown": "| text | topic | urgency | dialog |",
    "header": ",".join(HEADER),
    "wider header": ",".join([*HEADER, "note"]),
}


@seeded
@given(st.lists(st.sampled_from(list(SLIPS)), max_size=20), st.sampled_from([HEADER, ["text"]]), st.integers(0, 9))
def test_every_line_is_a_header_blank_used_or_set_aside_with_a_reason(kinds, wanted, cut):
    rows = [SLIPS[kind].format(f"строка{at}.") for at, kind in enumerate(["row"] * 3 + kinds)]
    text = "\n".join(["Выгрузка", ",".join(HEADER), *rows, ""])
    text = text[: len(text) - cut]
    try:
        table = parse_table(Path("a.csv"), text.encode(), wanted)
        used = {row.line + at for row in table.rows for at in range(1 + "".join(row.cells).count("\n"))}
    except UserError as error:
        assert "far longer than any other" in str(error)
        return
    aside = [line for fault in table.faults for line in range(fault.line, fault.last_line + 1)]
    lines = dict(enumerate(text.split("\n"), start=1))
    assert sorted([2, *(line for line in [*used, *aside] if lines[line])]) == [at for at in lines if lines[at]]
    assert {3, 4} <= used
    for fault in (fault for fault in table.faults if fault.reason == CUT_SHORT):
        assert not any(lines[line].count(",") >= 4 for line in range(fault.line + 1, fault.last_line + 1))


@pytest.mark.parametrize("wanted", [[], ["text"], ["text", "topic"], ["text", "urgency"]])
@pytest.mark.parametrize("later_rows", [2, 30])
def test_a_wider_header_further_down_costs_no_row(wanted, later_rows):
    text = "text,topic\n" + "раз,a\n" * 10 + "text,urgency,topic\n" + "два,да,b\n" * later_rows
    table = parse_table(Path("a.csv"), text.encode(), wanted)
    assert table.header == ["text", "topic", "urgency"]
    assert [row.cells for row in table.rows] == [["раз", "a", ""]] * 10 + [["два", "b", "да"]] * later_rows


def test_a_markdown_table_among_the_rows_is_named_and_the_rest_is_read():
    table_lines = "| text | topic | urgency | dialog |\n|---|---|---|---|\n| да | a | b | c |\n"
    found, table = read(as_csv(messages(2)) + table_lines + as_csv(messages(2, 2)).partition("\n")[2])
    assert (found, [fault.line for fault in table.faults]) == (messages(4), [10, 11, 12])


@pytest.mark.parametrize("end", ["\n", ""])
def test_a_tsv_that_quotes_nothing_keeps_its_quotes(end):
    texts = ['"Открыта', "простая", 'экран 15"', '"Срочно" — да', "ещё", '"И последняя']
    found, table = read("text\ttopic\n" + "\n".join(f"{text}\ta" for text in texts) + end, "a.tsv", HEADER[:2])
    assert (found, table.faults) == ([[text, "a"] for text in texts], [])


def test_the_items_of_a_json_array_have_their_lines():
    records = [{"text": "а"}, 5, {"text": "б"}]
    for indent, expected in ((None, [1, 3]), (1, [2, 6])):
        table = parse_table(Path("a.json"), json.dumps(records, indent=indent).encode(), ["text"])
        assert ([row.line for row in table.rows], len(table.faults)) == (expected, 1)


def test_labels_that_are_named_as_their_columns_are_no_header():
    text, wanted = "text,rude,spam\nраз,rude,spam\nдва,rude,spam\n", ["text", "rude", "spam"]
    assert len(read(text, wanted=wanted)[0]) == len(read(text, wanted=[])[0]) == 2


def test_a_renamed_label_column_is_no_class_even_in_a_file_of_two_columns():
    found, table = read("text,topic\nраз,a\ncategory,text\nb,два\n", wanted=HEADER[:2])
    assert found == [["раз", "a"], ["два", ""]]
    assert "lacks topic. It has: category, text" in str(table.warnings[0])


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("breaks", [2, 70])
def test_texts_of_many_lines_in_the_first_column_do_not_hide_the_layout(separator, breaks):
    rows = [["Здравствуйте!\n" * breaks + f"заказ {number}", "оплата"] for number in range(30)]
    content = "".join([f"text{separator}label\n", *(f'"{text}"{separator}{label}\n' for text, label in rows)])
    table = parse_table(Path("a.csv"), content.encode(), [])
    assert (table.header, [row.cells for row in table.rows]) == (["text", "label"], rows)
