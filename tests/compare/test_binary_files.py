import io
import json
import pickle
import resource
import struct
import zipfile

import numpy as np
import pytest
from support import SANITIZED, run, run_json

X = np.arange(1, 13, dtype="f4").reshape(3, 4) / 8


def written(write, *args, **options):
    write(buffer := io.BytesIO(), *args, **options)
    return buffer.getvalue()


def npy(descr="'<f4'", shape="(3, 4)", data=X.data, version=1, padding=0):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}{' ' * padding}\n"
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    return b"\x93NUMPY" + bytes([version, 0]) + length + header.encode() + data


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return "npz", buffer.getvalue()


def safetensors(data, **entries):
    keys = "dtype", "shape", "data_offsets"
    tensors = {name: dict(zip(keys, entry, strict=True)) for name, entry in entries.items()}
    header = json.dumps({"__metadata__": {"format": "pt"}, **tensors}).encode()
    return "safetensors", struct.pack("<Q", len(header)) + header + bytes(data)


SAFE = safetensors(X.data, x=("F32", [3, 4], [0, 48]))
GOOD = {
    "npy 1": ("npy", npy()),
    "npy 2": ("npy", written(np.lib.format.write_array, X, version=(2, 0))),
    "npy 3": ("npy", written(np.lib.format.write_array, X, version=(3, 0))),
    "npy of Python 2": ("npy", npy(shape="(3L, 4L)")),
    "npy misnamed": ("dat", npy()),
    "npz stored": ("npz", written(np.savez, x=X)),
    "npz deflated": ("npz", written(np.savez_compressed, x=np.asfortranarray(X))),
    "npz long header": zipped({"x.npy": npy(version=2, padding=70000)}),
    "safetensors": SAFE,
    "safetensors misnamed": ("bin", SAFE[1]),
    "json": ("json", json.dumps(X.tolist())),
    "json UTF-16": ("json", json.dumps(X.tolist()).encode("utf-16")),
}


@pytest.mark.parametrize("name", GOOD)
def test_formats(compare, name):
    assert compare(X, GOOD[name])["status"] == "identical"


@pytest.mark.parametrize("name", ["npy 1", "npz deflated", "safetensors", "json"])
def test_truncation_is_refused(compare, name):
    extension, whole = GOOD[name]
    for size in [*range(0, len(whole), 11), len(whole) - 1]:
        assert f"candidate.{extension}: " in compare(X, (extension, whole[:size]))["error"]


def test_zip64(compare, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    archive = zipped({"a.npy": npy(), "b.npy": npy()})
    assert b"PK\6\6" in archive[1]
    assert compare({"a": X, "b": X}, archive)["status"] == "identical"


@pytest.mark.parametrize(
    ("dtype", "data", "values"),
    [
        ("BF16", b"\x80\x3f\x20\xc0\x80\x7f", [1, -2.5, np.inf]),
        ("F8_E4M3", b"\x38\x7e\x81\x7f", [1, 448, -(2**-9), np.nan]),
        ("F8_E5M2", b"\x3c\x7b\x81\x7c", [1, 57344, -(2**-16), np.inf]),
    ],
)
def test_types_that_numpy_lacks(compare, dtype, data, values):
    file = safetensors(data, x=(dtype, [len(values)], [0, len(data)]))
    assert compare(np.array(values), file, "--equal-nan")["status"] == "identical"


def test_archives_are_matched_by_name(compare):
    result = compare({"b": X, "a": X, "c": X}, {"a": X, "d": X, "b": X + 1})
    assert (result["verdict"], result["missing"]) == ("fail", ["c", "d"])
    statuses = {tensor["name"]: tensor["status"] for tensor in result["tensors"]}
    assert statuses == {"a": "identical", "b": "drift", "c": "drift", "d": "drift"}
    assert (result["mismatch_count"], result["max_absolute_error"]) == (12, 1)
    assert compare({"x": X}, SAFE)["verdict"] == "pass"
    assert compare({"y": X}, SAFE)["verdict"] == "fail"


def test_choosing_a_tensor(compare):
    archive = {"logits": X, "loss": X + 1}
    assert "--tensor" in compare(archive, X)["error"]
    assert compare(archive, X, "--tensor", "logits")["verdict"] == "pass"
    assert compare(archive, {"loss": X}, "--tensor", "logits")["verdict"] == "fail"
    assert "did you mean 'logits'" in compare(archive, X, "--tensor", "logit")["error"]


def test_names_stay_text(tmp_path):
    (path := tmp_path / "a.npz").write_bytes(zipped({"\x1b[2J%n.npy": npy()})[1])
    assert "\\x1b[2J%n: 12 elements" in run("compare", path, path).stdout


def test_raw_bytes(compare):
    raw, halves = ("bin", X.tobytes()), (X.view("u4") >> 16).astype("u2").tobytes()
    assert compare(raw, raw, "--dtype", "f32", "--shape", "3,4")["shape"] == [3, 4]
    assert compare(X, ("out", X.tobytes()), "--dtype", "float32")["status"] == "identical"
    assert compare(X, raw, "--dtype", "f32", "--shape", "4x3")["verdict"] == "fail"
    assert compare(raw, ("bin", halves), "--dtype", "f32,bf16")["rtol"] == 1.6e-2
    assert compare(X, ("npy", npy("'|V2'", data=halves)), "--dtype", "bf16")["verdict"] == "pass"
    assert "--dtype" in compare(X, raw)["error"]
    text = "out", written(np.savetxt, X)
    assert compare(raw, text, "--dtype", "f32")["status"] == "identical"
    assert compare(raw, text, "--dtype", "f32", "--shape", "4,3")["verdict"] == "fail"
    for shape, words in ("3,5", "truncated"), ("3", "too much"), ("3,-4", "--shape"):
        assert words in compare(raw, raw, "--dtype", "f32", "--shape", shape)["error"]
    assert "overflows" in compare(raw, raw, "--dtype", "f32", "--shape", f"{2**62},4")["error"]


def test_standard_input(compare):
    assert compare(X, "-", input=json.dumps(X.tolist()))["status"] == "identical"


STORED = zipped({"x.npy": npy()}, zipfile.ZIP_STORED)[1]
BAD = [
    (("npy", written(np.save, np.array([{}, 1]))), "pickled"),
    (("npy", pickle.dumps(X)), "pickled"),
    (("pt", zipped({"model/data.pkl": pickle.dumps(1)})[1]), "pickled"),
    (("npz", written(np.savez, x=np.array([{}, 1]))), "tensor 'x': holds pickled"),
    (("npy", written(np.save, np.zeros(2, "f4,i4"))), "structured"),
    (("npy", written(np.save, np.array(["a"]))), "'<U1' is not supported"),
    (("npy", npy(version=4)), "version 4.0"),
    (("npy", npy() + b"x"), "too much data"),
    (("npy", npy(shape="(-3, 4)")), "byte 61"),
    (("npy", npy(shape=f"({2**40},)")), "truncated"),
    (("npy", npy(shape=f"({2**62}, 4)")), "overflows"),
    (("npy", npy(shape=f"({2**64},)")), "overflows"),
    (("npy", npy(shape=str((1,) * 33))), "limit of 32"),
    (("npy", b"\x93NUMPY\2\0\xff\xff\xff\xff"), "limit"),
    (("npz", STORED.replace(X.tobytes(), (X + 1).tobytes())), "CRC"),
    (zipped({"x.npy": npy(), "x": npy()}), "two tensors named 'x'"),
    (zipped({"x.npy": npy() + bytes(1 << 22)}), "too much data"),
    (zipped({"x.npy": npy()}, zipfile.ZIP_BZIP2), "method 12"),
    (zipped({}), "no tensors"),
    (("safetensors", struct.pack("<Q", 2**63) + b"{}"), "limit"),
    (safetensors(X.data, x=("F32", [3, 5], [0, 48])), "needs 60 bytes"),
    (safetensors(X.data, x=("F32", [2**62, 4], [0, 48])), "overflows"),
    (safetensors(X.data, x=("F32", [3], [12, 0])), "ends before"),
    (safetensors(X.data, x=("F32", [3], [36, 48])), "no tensor"),
    (safetensors(X.data, x=("F32", [12], [0, 48]), y=("U8", [4], [4, 8])), "overlaps"),
    (safetensors(X.data, x=("F6_E2M3", [96], [0, 48])), "'F6_E2M3' is not supported"),
    (("json", "[[1, 2],\n [3]]"), "line 2, column 4: ragged"),
    (("json", "[[1], [2, 3]]"), "ragged"),
    (("json", "[[1], 2]"), "ragged"),
    (("json", "[1, []]"), "ragged"),
    (("json", "[1, null]"), "not null"),
    (("json", "[1, true]"), "boolean"),
    (("json", "[1e999]"), "overflows"),
    (("json", f"[-1, {2**63}]"), "column 6: the integers do not fit"),
    (("json", "[" * 100000), "limit of 32"),
    (("json", "[1] [2]"), "column 5"),
    (("json", "{}"), "record"),
]


@pytest.mark.parametrize(("file", "words"), BAD, ids=[words for _, words in BAD])
def test_bad_files_are_named_with_the_cause(compare, file, words):
    error = compare(X, file)["error"]
    assert words in error and f"candidate.{file[0]}" in error


@pytest.mark.parametrize("integers", ["u2", "i2"])
@pytest.mark.parametrize("form", ["npy", "npz", "safetensors"])
def test_bits_saved_as_integers_take_the_named_type(compare, form, integers):
    def saved(values):
        bits = (values.view("u4") >> 16).astype("u2").view(integers)
        entry = {"u2": "U16", "i2": "I16"}[integers], [3, 4], [0, 24]
        return {"npy": bits, "npz": {"x": bits}}.get(form, safetensors(bits.data, x=entry))

    assert compare(X, saved(X), "--dtype", "bf16")["status"] == "identical"
    assert (
        compare(saved(X), saved(2 * X), "--dtype", "bf16", "--rtol", "0.016")["verdict"] == "fail"
    )


def test_signed_integers_stay_numbers_beside_a_type_that_numpy_has(compare):
    result = compare(np.arange(3, dtype="i4"), np.arange(3.0), "--dtype", "f32")
    assert result["status"] == "identical" and "--dtype was not used" in result["notes"][0]


def test_labels_in_an_archive_are_left_out(compare):
    result = compare({"a": X, "name": np.array("first")}, {"a": X, "name": np.array("other")})
    assert result["verdict"] == "pass" and "left out 'name'" in result["notes"][0]


@pytest.mark.parametrize("form", ["npz", "safetensors"])
def test_a_member_that_cannot_be_read_stops_only_a_pass(compare, form):
    def saved(x, odd):
        if form == "npz":
            return {"x": x, "odd": np.frombuffer(odd, "V3")}
        entries = {"x": ("F32", [3, 4], [0, 48]), "odd": ("F6_E2M3", [4], [48, 51])}
        return safetensors(x.tobytes() + odd, **entries)

    assert compare(saved(X, b"abc"), saved(X, b"abc"))["verdict"] == "pass"
    assert compare(saved(X, b"abc"), saved(2 * X, b"xyz"))["verdict"] == "fail"
    assert "tensor 'odd'" in compare(saved(X, b"abc"), saved(X, b"xyz"))["error"]
    assert compare(saved(X, b"abc"), saved(X, b"xyz"), "--tensor", "x")["verdict"] == "pass"


def test_oversized_text_is_refused_unread(compare, tmp_path):
    with (path := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**30 + 1)
    assert "limit of 1 GiB" in compare(X, path)["error"]
    assert "limit" in run("compare", path).stderr


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's own memory is above the cap")
def test_large_files_need_little_heap(compare, tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (100 << 20, 100 << 20))

    zeros = np.lib.format.open_memmap(path := tmp_path / "zeros.npy", "w+", "f4", (1 << 25,))
    with zipfile.ZipFile(packed := tmp_path / "z.npz", "w", zipfile.ZIP_DEFLATED, True, 1) as file:
        file.write(path)
    zeros[-2] = 1
    zeros.flush()
    result = compare(path, packed, preexec_fn=cap)
    assert (result["mismatch_count"], result["first"]["index"]) == (1, (1 << 25) - 2)


def test_raw_blocks_are_compared_by_their_values(tmp_path):
    """Two blocks of q4_0: a scale of 1/2 with the codes 2 and -4, and one of -1 with -1 and 2."""
    halves, ones = b"\x00\x38" + b"\x4a" * 16, b"\x00\xbc" + b"\xa7" * 16
    (tmp_path / "a.bin").write_bytes(halves + ones)
    (tmp_path / "b.bin").write_bytes(ones + halves)
    np.save(tmp_path / "values.npy", np.tile(np.repeat(np.float32([1, -2]), 16), (2, 1)))
    for other in ("b.bin", "values.npy"):
        result = run_json("compare", "a.bin", other, "--dtype", "q4_0", cwd=tmp_path)
        assert result["status"] == "identical"
    for options, words in [
        (("--dtype", "q8_0"), "not a whole number of 34-byte q8_0 blocks"),
        (("--dtype", "q4_0", "--shape", "5,7"), "no whole number of q4_0's blocks of 32"),
    ]:
        assert words in run("compare", "a.bin", "b.bin", *options, cwd=tmp_path).stderr
