"""Text as people save it gives the clean text's values, or a message. Never anything else."""

import numpy as np
import pytest
from support import SEEDS

X = np.array([[1.5, -2.25, 3], [1234.5, 0.005, 6]])
CLEAN = "1.5,-2.25,3\n1234.5,0.005,6\n"
EUROPEAN = "1,5;-2,25;3\n1234,5;0,005;6\n"
SAME = {
    "clean": CLEAN,
    "no last newline": CLEAN.strip(),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "Latin-1 header": ("\xb5,b,c\n" + CLEAN).encode("latin-1"),
    "header": "col 0,col 1,col 2\n" + CLEAN,
    "title": "Results of run 3, 2024-05-01\n,,\na,b,c\n" + CLEAN,
    "title of three words": "Run 3 output\n" + CLEAN,
    "padded title": "2024 results,,\n" + CLEAN,
    "comments": "# 2 3\n" + CLEAN + "# done\n",
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,\n \n"),
    "sep line": "sep=;\n" + EUROPEAN,
    "decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs, decimal commas": EUROPEAN.replace(";", "\t"),
    "spaces": "   1.5  -2.25\t3\n1234.5  0.005  6  \n",
    "spaces, decimal commas": EUROPEAN.replace(";", " "),
    "pipes": CLEAN.replace(",", "|"),
    "padded": CLEAN.replace(",", " ,\t"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "margin": ",1.5,-2.25,3\n,1234.5,0.005,6\n",
    "quoted": '"1,5","-2,25",3\n"1234,5","0,005",6\n',
    "thousands": '1.5,-2.25,3\n"1,234.50",0.005,6\n',
    "European thousands": EUROPEAN.replace("1234", "1.234"),
    "spaced thousands": EUROPEAN.replace("1234", "1\u202f234"),
    "spellings": "+1.5E0,\u22122.25,0x1.8p1\n1.2345D+03,.005,6.\n",
    "pandas": ",0,1,2\n0,1.5,-2.25,3\n1,1234.5,0.005,6\n",
    "R": '"","a","b","c"\n"1",1.5,-2.25,3\n"2",1234.5,0.005,6\n',
}


@pytest.mark.parametrize("name", SAME)
def test_saved_forms(compare, name):
    result = compare(X, ("csv", SAME[name]))
    assert result.get("status") == "identical", result


REFUSED = [
    ("1,2,3\n4,5\n", "line 2: ragged: 2 values, where line 1 has 3"),
    ("1,2\n3,4,5\n", "line 2: ragged"),
    ("1,2,3\n4,,6\n", "line 2, column 2: '' is empty"),
    ("1,,3\n4,5,6\n", "line 1, column 2: '' is empty"),
    (",2,3\n4,5,6\n", "line 2, column 1"),
    ("1\t\t3\n4\t5\t\n", "line 1, column 2: '' is empty"),
    ("1,,3\n", "line 1, column 2: '' is empty"),
    ("1,2\n3,x\n", "line 2, column 2: 'x' is not a number"),
    ("1,2\n3,4\ntotal,6\n", "line 3, column 1"),
    ("1.0,2.O\n3.0,4.0\n", "--skip-rows 1"),
    ("1.0x\n2.0\n", "--skip-rows 1"),
    ("N/A\n2.0\n", "--skip-rows 1"),
    ("about 1.5\n2.0\n", "--skip-rows 1"),
    ("a,b\nabout 1,2\n3,4\n", "--skip-rows 2"),
    ("\uff11\n2\n", "--skip-rows 1"),
    ('1\n""\n2\n', "missing value"),
    ("1.0\n#DIV/0!\n2.0\n", "line 2"),
    ("a,1,2\nb,3,4\n", "'a' is not a number"),
    ("1,500;2,250\n", "ambiguous: a decimal comma, or thousands"),
    ("1,5;2.5\n", "ambiguous: line 1 has a decimal comma"),
    ("1\n2,5\n", "ambiguous: a ragged row"),
    ("1,5\n2,5\n3,5\n4,5\n5,5\n6,5\n", "ambiguous: two columns of integers"),
    ("Softmax output\n" + "0,25\n" * 6, "ambiguous: two columns of integers"),
    (",a\n5,1.5\n", "does not number the rows"),
    ('1,"2\n', "not a number"),
    ("1,1e999\n", "overflows"),
    (f"1,{2**64}\n", "line 1, column 2"),
    ("a,b\n", "no numbers"),
    ("1,2\n\0", "NUL"),
    (CLEAN.encode("utf-16")[:-1], "UTF-16"),
]


@pytest.mark.parametrize(("text", "words"), REFUSED)
def test_doubt_is_an_error(compare, text, words):
    error = compare(X.ravel(), ("csv", text))["error"]
    assert words in error and "candidate.csv" in error


def test_options_settle_doubt(compare):
    for values, text, *flags in [
        ([1.5, 2.25], "1,500;2,250\n", "--decimal", "comma"),
        ([1500, 2250], "1,500;2,250\n", "--decimal", "point"),
        ([1.5, 2, 3.5], "1,5\n2\n3,5\n", "--decimal", "comma"),
        ([[1, 5], [2, 5]], "1,5\n2,5\n"),
        ([3, 4], "x,2\n3,4\n", "--skip-rows", "0,1"),
        ([[[1, 2]], [[3, 4]]], "1\n2\n3\n4\n", "--shape", "(2, 1, 2)"),
    ]:
        assert compare(np.array(values), ("csv", text), *flags)["status"] == "identical"


def test_a_single_line_may_be_a_vector(compare):
    row, column = ("csv", "1,2,3\n"), ("txt", "1\n2\n3\n")
    vector = np.array([1, 2, 3])
    for pair in (
        (vector, row),
        (vector, column),
        (vector[:, None], column),
        (vector[0], ("txt", "1")),
    ):
        assert compare(*pair)["verdict"] == "pass"
    assert compare(row, column)["verdict"] == compare(vector[:, None], row)["verdict"] == "fail"


def test_choices_are_reported(compare):
    notes = compare(X, ("csv", "a;b;c\n" + EUROPEAN))["notes"]
    assert "above line 2" in notes[0] and "decimal commas" in notes[1]
    assert "--skip-rows 1" in compare(X, ("csv", "0,1,2\n" + CLEAN))["notes"][0]


def test_what_could_hide_a_difference_is_reported(compare):
    assert "headers differ" in compare(("csv", "a,b\n1,2\n"), ("csv", "b;a\n1;2\n"))["notes"][-1]
    assert len(compare(("csv", "a,b\n1,2\n"), ("csv", '"a";b\n1;2\n'))["notes"]) == 2
    assert "passed over" in compare(X, ("csv", CLEAN.replace("\n", "\n,,\n")))["notes"][0]


@pytest.mark.parametrize("header", ["", "a,b,c\n"])
@pytest.mark.parametrize("place", range(3))
def test_a_row_of_empty_cells_is_nan_where_the_other_side_has_a_row(compare, header, place):
    def saved(at):
        rows = CLEAN.splitlines()
        return "csv", header + "\n".join([*rows[:at], ",,", *rows[at:], ""])

    assert compare(np.insert(X, place, np.nan, 0), saved(place), "--equal-nan")["verdict"] == "pass"
    assert compare(saved(place), saved(place))["mismatch_count"] == 3
    assert compare(saved(place), saved((place + 1) % 3), "--equal-nan")["verdict"] == "fail"


def test_dtype_picks_the_tolerance_of_text(compare):
    sides = ("csv", "1.5\n"), ("json", "[1.501]")
    assert compare(*sides)["verdict"] == "fail"
    assert compare(*sides, "--dtype", "f16")["verdict"] == "pass"


@pytest.mark.parametrize("seed", SEEDS)
def test_random_dialects_are_never_misread(compare, seed):
    rng = np.random.default_rng(seed)
    read = 0
    for _ in range(150):
        rows, columns = rng.integers(1, 4, 2)
        form = rng.choice(["%r", "%.3f", "%.18e", "%g", "%.0f"])
        values = rng.standard_normal((rows, columns)) * 10.0 ** rng.integers(-2, 5)
        cells = [[form % value for value in row] for row in values.tolist()]
        delimiter = str(rng.choice([",", ", ", ";", "; ", "\t", " ", "|"]))
        mark = "." if "," in delimiter else str(rng.choice([".", ","]))
        quote = str(rng.choice(["", "", '"']))
        lines = [delimiter.join(quote + c.replace(".", mark) + quote for c in r) for r in cells]
        headings = [["Softmax output"], [delimiter.join("abc"[:columns])], []]
        text = str(rng.choice(["\n", "\r\n", "\n\n"])).join(headings[rng.integers(3)] + lines)
        result = compare(np.array(cells, float), ("txt", text))
        read += result["verdict"] == "pass"
        assert result.get("status") == "identical" or "--decimal" in result.get("error", ""), text
    assert read > 120
