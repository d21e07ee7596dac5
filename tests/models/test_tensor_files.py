import io

import numpy as np
import pytest

from farm.models.bundle.tensor_files import read_tensor
from farm.models.bundle.tensor_text import MAX_TEXT_BYTES
from farm.models.graph import TensorInfo

VALUES = [[1, -2, 3], [4, 5, -128]]


def npy(values, dtype=None, order="C"):
    stream = io.BytesIO()
    np.save(stream, np.array(values, dtype, order=order))
    return stream.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(name, content, dtype="int8", pattern=(2, 3), form=None, type_name=None):
        file = tmp_path / name
        if content is not None:
            file.write_bytes(content)
        quantization = ((0.5, 2.0), (0, 0)) if dtype == "int8" else ((), ())
        tensor = TensorInfo(0, "out:0", dtype, pattern, pattern, *quantization, 0, False)
        return read_tensor(file, tensor, pattern, form, type_name)

    return read


@pytest.mark.parametrize("dtype", ["int8", "int64", "float32"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", b"1 -2 3 4 5 -128"),
        ("a.TXT", b"\xef\xbb\xbf1\t-2\t+3\r\n\r\n4\t5\t-128\r\n"),
        ("a.csv", b"1,-2,3,\r4, 5:-128"),
        ("a.csv", b'"1","-2","3"\n"4","5","-128"'),
        ("a.txt", b"# from savetxt\n1.0e+00 -2.0 3. 4 5 -1.28e2\n"),
        ("a.csv", "1;\N{MINUS SIGN}2;3\n4;5;-128".encode()),
        ("a.csv", b"1,-2,3\n,,\n4,5,-128"),
        ("a.txt", b"out:0: 1 -2 3 4 5 -128 \n"),
        ("a.npy", npy(VALUES, ">i4", "F")),
        ("a.npy", npy([VALUES])),
        ("a.npy", npy(np.ravel(VALUES))),
    ],
)
def test_files_as_people_save_them(read, name, content, dtype):
    values = read(name, content, dtype)
    assert (values.tolist(), values.dtype, values.flags.c_contiguous) == (VALUES, dtype, True)


def test_raw_bytes_and_a_named_format_and_type(read):
    assert read("a.bin", np.array(VALUES, "<f4").tobytes(), "float32").tolist() == VALUES
    assert read("a.raw", b"1 -2 3 4 5 -128", form="text", type_name="qsymms8").tolist() == VALUES


def test_real_values_are_quantized_channel_by_channel(read):
    values = read("a.txt", b"0.25 -0.25 1000 3 -8 0.9", type_name="float")
    assert values.tolist() == [[1, -1, 127], [2, -4, 0]]


def test_a_file_settles_a_dynamic_shape(read):
    assert read("a.csv", b"1,2\n,\n3,4,\n5, 6", pattern=(-1, 2)).shape == (3, 2)
    assert read("a.npy", npy(VALUES), pattern=(-1, -1)).shape == (2, 3)


def test_large_integers_keep_every_digit(read):
    assert read("a.txt", b"9007199254740993", "int64", ()).item() == 2**53 + 1


@pytest.mark.parametrize(
    ("name", "content", "keys", "says"),
    [
        ("a.txt", b"1 2 3", {}, "holds 3 values, but [2, 3] takes 6"),
        ("a.txt", b"", {"pattern": (-1,)}, "holds 0 values"),
        ("a.txt", b"1 2 3", {"pattern": (-1, 2)}, "a multiple of 2"),
        ("a.txt", b"1 2 3 4", {"pattern": (-1, -1)}, "Add `shape`"),
        ("a.txt", b"1 2 3\n4 five 6", {}, "line 2: 'five'"),
        ("a.txt", b"1 2 3 4 5 200", {}, "value 6 is 200, which int8 cannot hold"),
        ("a.txt", b"1 2 3 4 5 0.5", {}, "`type: float`"),
        ("a.txt", b"1 2 3 4 5 0.5", {"dtype": "int32"}, "value 6 is 0.5"),
        ("a.txt", b"1 2 3 4 5 1e39", {"dtype": "float32"}, "float32 cannot hold"),
        ("a.txt", b"1 2 3 4 5 1e39", {"dtype": "int64"}, "int64 cannot"),
        ("a.txt", b"0,5 0,25", {"dtype": "float32", "pattern": (-1,)}, "decimal"),
        ("a.txt", b"0,5 0,25", {"dtype": "float32", "pattern": (2,)}, "decimal"),
        ("a.txt", b"\xff\xfe1\0", {}, "not UTF-8"),
        ("a.txt", b"1", {"type_name": "qasymmu8"}, "is uint8, but the tensor is int8"),
        ("a.csv", b"1,2\n#N/A,4", {"pattern": (-1,)}, "line 2: '#N/A'"),
        ("a.csv", b"1,2\n3,,4", {"pattern": (-1,)}, "line 2: a value is missing"),
        ("a.csv", b'1,"2,000"', {"pattern": (-1,)}, "'2,000' is not a number"),
        ("a.csv", b"0,5;2", {"pattern": (-1,)}, "'0,5' is not a number"),
        ("a.dat", b"1", {}, "Add `format`"),
        ("a.raw", b"12345", {"dtype": "float32"}, "5 bytes"),
        ("a.npy", npy(np.transpose(VALUES)), {}, "[3, 2], not [2, 3]"),
        ("a.npy", npy(VALUES, "float32"), {}, "`type: float`"),
        ("a.npy", npy(VALUES, "U4"), {}, "holds <U4"),
        ("a.npy", npy(VALUES, object), {}, "not a whole .npy"),
        ("a.npy", npy(VALUES)[:-1], {}, "not a whole .npy"),
        ("a.npy", b"", {}, "not a whole .npy"),
        (".", None, {}, "not a regular file"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, name, content, keys, says):
    with pytest.raises(ValueError) as caught:
        read(name, content, **keys)
    assert says in str(caught.value)


@pytest.mark.parametrize(("name", "says"), [("a.txt", "64 MiB"), ("a.raw", "past the limit")])
def test_a_file_past_the_limit_is_not_read(read, tmp_path, name, says):
    with (tmp_path / name).open("wb") as sparse:
        sparse.truncate(MAX_TEXT_BYTES * 1000)
    with pytest.raises(ValueError, match=says):
        read(name, None)
