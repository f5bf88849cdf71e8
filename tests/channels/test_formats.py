import pickle
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench.channels import read_arrays
from beambench.channels.formats import stored, text
from beambench_channels.file import File
from support import draw, gaussian

AXES = ("episode", "user", "antenna")
H = gaussian(12, 3, 5).numpy()
TABLE = np.array([[1.5 - 2j, -0.25 + 1e-7j], [3j, 4 - 1j]])


def compound(array, names=("real", "imag")):
    values = np.empty(array.shape, [(name, float) for name in names])
    values[names[0]], values[names[1]] = array.real, array.imag
    return values


def save_hdf5(path, array, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("run/H", data=array, **options)


def save_v73(path, array):
    """H, and beside it {real, 2H} and a struct with the field H = 3H, as MATLAB lays them out."""
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("H", data=compound(array.T), compression="gzip")
        file["#refs#/a"], file["#refs#/b"], file["s/H"] = array.real.T, compound(2 * array.T), compound(3 * array.T)
        file.create_dataset("c", data=[[file["#refs#/a"].ref], [file["#refs#/b"].ref]], dtype=h5py.ref_dtype)
        file["c"].attrs["MATLAB_class"] = "cell"
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_v5(path, array):
    cell = np.empty(2, object)
    cell[:] = [array.real, 2 * array]
    scipy.io.savemat(path, {"H": array, "c": cell, "s": {"H": 3 * array}, "label": "text"}, do_compression=True)


WRITERS = {
    "H.npy": (np.save, {}),
    "H.npz": (np.savez_compressed, {}),
    "parts.npz": (lambda path, h: np.savez(path, i=h.real, q=h.imag), {"variable": ("i", "q")}),
    "parts.npy": (
        lambda path, h: np.save(path, np.stack([h.real, h.imag], 1)),
        {"axes": ("episode", "complex", "user", "antenna")},
    ),
    "H.h5": (save_hdf5, {}),
    "chunks.HDF5": (lambda path, h: save_hdf5(path, h, chunks=(5, 2, 3), compression="gzip"), {"variable": "/run/H"}),
    "compound.h5": (lambda path, h: save_hdf5(path, compound(h, ("Re", "Im"))), {}),
    "v5.mat": (save_v5, {"variable": "H"}),
    "v73.mat": (save_v73, {"variable": "H"}),
}


def read(path, **settings):
    return draw(File(Path(path), split=(0, 0, 1), **{"axes": AXES} | settings), users=3, antennas=5)[0].numpy()


@pytest.mark.parametrize("slab", [4, 2**19])
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_channels_whatever_the_slab(name, slab, monkeypatch):
    monkeypatch.setattr(stored, "_SLAB", slab)
    write, settings = WRITERS[name]
    write(name, H)
    np.testing.assert_array_equal(read(name, **settings), H)


@pytest.mark.parametrize(("variable", "factor"), [("c.2", 2), ("c{2}", 2), ("s.H", 3)])
@pytest.mark.parametrize("write", [save_v5, save_v73])
def test_members_of_cells_and_structs_can_be_named(write, variable, factor):
    write("H.mat", H)
    np.testing.assert_array_equal(read("H.mat", variable=variable), factor * H)
    with pytest.raises(beambench.BeambenchError, match=r"c is not one array.*its members: .*c\.2"):
        read("H.mat", variable="c")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-8], "cut short"),
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:20], "cut short"),
        (lambda _: b"<html>Please log in</html>" * 20, "not what its name says"),
        (lambda _: b"", "empty"),
        (lambda _: pickle.dumps(H), "pickled"),
    ],
)
@pytest.mark.parametrize("name", ["H.npy", "H.npz", "H.h5", "v5.mat", "v73.mat"])
def test_a_damaged_file_is_explained(name, damage, message):
    write, settings = WRITERS[name]
    write(name, H)
    Path(name).write_bytes(damage(Path(name).read_bytes()))
    with pytest.raises(beambench.BeambenchError, match=message):
        read(name, **settings)


def test_an_array_kept_in_other_files_is_refused():
    save_hdf5("H.h5", H, external=[("H.bin", 0, H.nbytes)])
    with pytest.raises(beambench.BeambenchError, match="other files"):
        read("H.h5")


@pytest.mark.parametrize(("name", "advice"), [("H.npz", "numpy.save"), ("v5.mat", "-v7.3")])
def test_a_format_that_is_loaded_whole_has_a_limit(name, advice, monkeypatch):
    monkeypatch.setattr(stored, "MAX_WHOLE", H.size - 1)
    write, settings = WRITERS[name]
    write(name, H)
    with pytest.raises(beambench.BeambenchError, match=f"past the limit.*{advice}"):
        read(name, **settings)


@pytest.mark.parametrize("name", ["H.npy", "H.h5"])
def test_a_large_file_is_never_held_whole(name, monkeypatch):
    monkeypatch.setattr(stored, "_SLAB", 2**14)
    wide = np.ones((100, 3, 5, 1000), np.complex64)
    WRITERS[name][0](name, wide)
    tracemalloc.start()
    read(name, axes=(*AXES, "subcarrier"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < wide.nbytes / 10


def table(content):
    Path("H.csv").write_bytes(content.encode())
    return read_arrays(Path("H.csv"))[""][:, :]


@pytest.mark.parametrize(
    "content",
    [
        "1.5-2i,-0.25+1e-07i\n0+3i,4-1i",
        " (1.5-2j) (-2.5e-01+1.0e-07j)\n (0+3j) (4-1j)\n",
        "\ufeffRun 3\r\n\r\n;\r\nant1;ant2\r\n1,5-2i;-0,25+1E-07i\r\n\r\n3i;4-i\r\n;\r\n",
        '% a comment\n"1.5 - 2i"\t"−0.25 + 1e-7i"\t\n# another\n0 + 3i\t4+-1*I\t\n',
        "   1.5000 - 2.0000i  -0.2500 + 1e-7i\n   0.0000 + 3.0000i   4.0000 - 1.0000i\n",
    ],
)
def test_a_table_may_be_spelled_in_many_ways(content):
    np.testing.assert_array_equal(table(content), TABLE)


@given(st.integers(1, 4), st.integers(1, 4), st.integers(-30, 30), st.sampled_from(",;\t "))
def test_what_numpy_writes_is_read_back(lines, columns, exponent, delimiter):
    values = gaussian(lines, columns).numpy().astype(complex) * 10.0**exponent
    np.savetxt("H.txt", values, delimiter=delimiter)
    np.testing.assert_array_equal(read_arrays(Path("H.txt"))[""][:, :], values)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1+2i,3+4i\n5+6i\n", "line 2 has 1 values"),
        ("1+2i,3+4i\n5+6i,7.", "cut short"),
        ("1+2i,3+4i\n5+6i,7+", "line 2: '7\\+' is not a number"),
        ("1+2i,3+4i\n#NUM!,7+8i\n", "line 2: '#NUM!' is not a number"),
        ("1+2i,3+4i\n,\n5+6i,7+8i\n", "line 2 has only empty cells"),
        ("1+2i\t3+4i\n\t\n5+6i\t7+8i\n", "line 2 has only empty cells"),
        ('1+2i\n""\n5+6i\n', "line 2 has only empty cells"),
        ("1+2i,,3+4i\n", "a value is missing"),
        (",0,1\n0,(1+2j),(3+4j)\n1,(1+2j),(3+4j)\n", "column 1 has only real numbers"),
        ("0,1\n(1+2j),(3+4j)\n", "line 1 has only real numbers"),
        ("antenna,gain\n", "no line of numbers"),
    ],
)
def test_a_doubtful_table_is_refused(content, message):
    with pytest.raises(beambench.BeambenchError, match=message):
        table(content)


def test_a_table_has_a_limit(monkeypatch):
    monkeypatch.setattr(text, "MAX_BYTES", 4)
    with pytest.raises(beambench.BeambenchError, match="past the limit"):
        table("1+2i\n")
