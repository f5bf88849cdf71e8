import pickle
import struct
import subprocess
import sys
import tracemalloc
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench.channels import read_arrays
from beambench.channels.formats import matlab, stored, text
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


def save_packets(path, array):
    packets = np.zeros(len(array), [("time", int), ("csi", [("imag", ">f8"), ("real", ">f8")], array.shape[1:])])
    packets["csi"]["real"], packets["csi"]["imag"] = array.real, array.imag
    np.save(path, packets)


def whole(path, name=""):
    array = read_arrays(Path(path))[name]
    return array[(slice(None),) * len(array.shape)]


def listed(path, *variables):
    return {name: str(array) for name, array in read_arrays(Path(path), variables).items()}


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
    "iq.h5": (lambda path, h: save_hdf5(path, compound(h, ("I", "Q"))), {}),
    "records.npy": (lambda path, h: np.save(path, compound(h, ("re", "im"))), {}),
    "records.npz": (lambda path, h: np.savez(path, H=compound(h, ("I", "Q"))), {}),
    "fields.npy": (save_packets, {"variable": "csi"}),
    "v6.mat": (lambda path, h: scipy.io.savemat(path, {"H": h}), {}),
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
    with pytest.raises(beambench.BeambenchError, match=r"c\.2.*c is not one array"):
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


@pytest.mark.parametrize(
    ("name", "save", "advice"),
    [
        ("H.npz", lambda path, arrays: np.savez_compressed(path, **arrays), r"numpy\.save"),
        ("H.mat", lambda path, arrays: scipy.io.savemat(path, arrays, do_compression=True), r"-v7\.3"),
    ],
)
def test_what_is_loaded_whole_has_a_limit_that_others_do_not_count_towards(name, save, advice, monkeypatch):
    monkeypatch.setattr(stored, "MAX_WHOLE", H.size)
    save(name, {"big": np.tile(H, (3, 1, 1)), "H": H})
    np.testing.assert_array_equal(read(name, variable="H"), H)
    with pytest.raises(beambench.BeambenchError, match=f"540 numbers are past the limit.*{advice}"):
        read(name, variable="big")


def test_an_older_mat_file_has_a_limit(monkeypatch):
    monkeypatch.setattr(matlab, "MAX_BYTES", 100)
    save_v5("H.mat", H)
    with pytest.raises(beambench.BeambenchError, match=r"past the limit.*-v7\.3"):
        read("H.mat", variable="H")


@pytest.mark.parametrize("name", ["H.npy", "H.h5"])
def test_a_large_file_is_never_held_whole(name, monkeypatch):
    monkeypatch.setattr(stored, "_SLAB", 2**14)
    wide = np.ones((100, 3, 5, 1000), np.complex64)
    WRITERS[name][0](name, wide)
    tracemalloc.start()
    read(name, axes=(*AXES, "subcarrier"), **WRITERS[name][1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < wide.nbytes / 10


def element(kind, content, order="<"):
    return struct.pack(f"{order}II", kind, len(content)) + content + bytes(-len(content) % 8)


def matrix(flags, *parts, order="<"):
    return element(14, element(6, struct.pack(f"{order}II", flags, 0), order) + b"".join(parts), order)


@pytest.mark.parametrize("compressed", [False, True])
def test_objects_in_a_workspace_do_not_matter(compressed):
    def opaque(name, category):
        return matrix(17, element(1, name), element(1, b"MCOS"), element(1, category), element(14, b""))

    def size(*shape):
        return element(5, struct.pack("<2i", *shape))

    others = [
        opaque(b"title", b"string"),
        matrix(1, size(1, 2), element(1, b"c"), opaque(b"", b"table"), element(14, b"")),
        matrix(16, size(1, 1), element(1, b"f"), b"anything"),
        matrix(6, size(1, 8), element(1, b""), element(2, bytes(8))),
    ]
    if compressed:
        others = [struct.pack("<II", 15, len(packed)) + packed for packed in map(zlib.compress, others)]
    scipy.io.savemat("H.mat", {"H": H, "S": scipy.sparse.eye(3), "on": True}, do_compression=compressed)
    saved = Path("H.mat").read_bytes()
    Path("H.mat").write_bytes(saved[:128] + others[0] + saved[128:] + b"".join(others[1:]))
    np.testing.assert_array_equal(read("H.mat"), H)
    expected = {"c.1": "(object)", "f": "(function)", "S": "(sparse)", "on": "(logical)"}
    assert listed("H.mat").items() >= expected.items()


@pytest.mark.parametrize("order", "<>")
def test_matlab_stores_each_part_in_the_smallest_type_that_holds_it(order):
    header = b"MATLAB 5.0".ljust(124) + struct.pack(f"{order}HH", 0x100, 0x4D49)
    parts = [
        (5, struct.pack(f"{order}2i", 1, 2)),
        (1, b"H"),
        (2, bytes([3, 200])),
        (9, struct.pack(f"{order}2d", 0.1, -2)),
    ]
    Path("H.mat").write_bytes(header + matrix(0x806, *(element(*part, order) for part in parts), order=order))
    np.testing.assert_array_equal(whole("H.mat", "H"), [[3 + 0.1j, 200 - 2j]])


@pytest.mark.parametrize("file", sorted(Path(scipy.io.matlab.__file__).parent.glob("tests/data/test*complex_*.mat")))
def test_matlabs_own_files_are_read_as_scipy_reads_them(file):
    expected = scipy.io.loadmat(file)
    for name, array in read_arrays(file).items():
        if scipy.sparse.issparse(expected[name]):
            assert str(array) == "(sparse)"
        else:
            np.testing.assert_array_equal(whole(file, name), expected[name])


def test_objects_and_broken_links_in_a_v73_file_do_not_matter():
    save_v73("H.mat", H)
    with h5py.File("H.mat", "r+") as file:
        file["title"], file["name"] = np.ones((1, 6), "u4"), np.array([[ord(letter)] for letter in "Zoë"], "u2")
        file["title"].attrs.update(MATLAB_class=np.bytes_("string"), MATLAB_object_decode=3)
        file["name"].attrs.update(MATLAB_class=np.bytes_("char"), MATLAB_int_decode=2)
        file.create_group("S").attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=3)
        file.create_group("f").attrs.update(MATLAB_class=np.bytes_("function_handle"), MATLAB_object_decode=1)
        file["gone"], file["s/far"], file["type"] = h5py.SoftLink("/no"), h5py.ExternalLink("no.h5", "H"), np.dtype("f")
        file.create_dataset("unset", (1, 1), h5py.ref_dtype).attrs["MATLAB_class"] = "cell"
    np.testing.assert_array_equal(read("H.mat", variable="s.H"), 3 * H)
    assert listed("H.mat").items() >= {"title": "(string)", "S": "(sparse)", "f": "(function_handle)"}.items()
    assert whole("H.mat", "name") == ["Zoë"]
    Path("H.mat").rename("H.h5")
    assert "link" in listed("H.h5")["s/far"]


def test_a_row_of_characters_is_text():
    scipy.io.savemat("H.mat", {"name": "Zoë"})
    np.savez("H.npz", name="Zoë")
    assert whole("H.mat", "name") == whole("H.npz", "name") == "Zoë"


@pytest.mark.parametrize("write", [save_v5, save_v73])
def test_a_variable_with_too_many_members_does_not_stop_the_others(write, monkeypatch):
    write("H.mat", H)
    assert listed("H.mat", "s.H")["c"].endswith("cell)")
    monkeypatch.setattr(stored, "MAX_MEMBERS", 1)
    assert "past the limit" in listed("H.mat")["c"]
    np.testing.assert_array_equal(whole("H.mat", "s.H"), 3 * H)


def test_other_members_of_a_npz_do_not_matter():
    np.savez("H.npz", H=H, settings=np.array({"a": 1}))
    with zipfile.ZipFile("H.npz", "a") as archive:
        archive.writestr("notes.npy", "no array")
    np.testing.assert_array_equal(read("H.npz"), H)
    with pytest.raises(beambench.BeambenchError, match="Pickled"):
        whole("H.npz", "settings")


def test_zstandard_is_read():
    """Another process writes it, so that only the reader can have loaded the filter."""
    np.save("H.npy", H)
    write = "h5py.File('H.h5', 'w').create_dataset('H', data=numpy.load('H.npy'), **hdf5plugin.Zstd()).file.close()"
    subprocess.run([sys.executable, "-c", f"import h5py, hdf5plugin, numpy; {write}"], check=True)
    np.testing.assert_array_equal(read("H.h5"), H)


def test_records_whose_fields_would_overlap_in_memory_are_not_read():
    odd, record = h5py.h5t.IEEE_F64LE.copy(), h5py.h5t.create(h5py.h5t.COMPOUND, 16)
    odd.set_ebias(3000)
    record.insert(b"re", 0, odd)
    record.insert(b"im", 8, h5py.h5t.IEEE_F64LE)
    with h5py.File("H.h5", "w") as file:
        h5py.h5d.create(file.id, b"H", record, h5py.h5s.create_simple((4,)))
    assert listed("H.h5") == {"H": "(a type that NumPy lacks)"}


def test_a_filter_that_is_lacking_is_named():
    with h5py.File("H.h5", "w") as file:
        file["H"] = H
        packed = file.create_dataset("G", (4,), complex, chunks=(4,), compression=511, allow_unknown_filter=True)
        packed.id.write_direct_chunk((0,), b"packed")
    np.testing.assert_array_equal(whole("H.h5", "H"), H)
    with pytest.raises(beambench.BeambenchError, match="needs the HDF5 filter 511"):
        whole("H.h5", "G")


def test_a_file_that_is_open_for_writing_is_not_called_damaged():
    save_hdf5("H.h5", H)
    hold = [sys.executable, "-c", "import h5py; file = h5py.File('H.h5', 'r+'); print(flush=True); input()"]
    with subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with pytest.raises(beambench.BeambenchError, match="open for writing"):
            read("H.h5")
        writer.communicate(b"\n")


def test_a_pytorch_file_gets_the_line_that_converts_it():
    torch.save(torch.from_numpy(H).requires_grad_(), "Bo's.pt")
    with pytest.raises(beambench.BeambenchError, match="PyTorch") as refusal:
        read_arrays(Path("Bo's.pt"))
    exec("import" + str(refusal.value).partition(": import")[2])
    np.testing.assert_array_equal(whole("Bo's.npy"), H)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"# Created by Octave 9", "Octave"), (b"\x89HDF\r\n\x1a\n", r"\.h5"), (b"   1.0000000e+00   2.0e+00", "-ascii")],
)
def test_other_formats_that_are_called_mat_are_named(content, message):
    Path("H.mat").write_bytes(content)
    with pytest.raises(beambench.BeambenchError, match=message):
        read_arrays(Path("H.mat"))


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
        "GHz 2.4 2.5 2.6\n1.5-2i,-0.25+1e-07i\n0+3i,4-1i",
        "   1.5000 - 2.0000i  -0.2500 + 1e-7i\n   0.0000 + 3.0000i   4.0000 - 1.0000i\n",
    ],
)
def test_a_table_may_be_spelled_in_many_ways(content):
    np.testing.assert_array_equal(table(content), TABLE)


@pytest.mark.parametrize(
    ("header", "label", "skipped"),
    [
        ("", "", 0),
        ("{numbers}", "", 0),  # pandas, with index=False
        (",{numbers}", "{line},", 1),  # pandas
        (",{numbers}", "{square},", 1),  # after filtering
        (",Unnamed: 0,{names}", "{line},{line},", 2),
        ("id,{names}", "pos_{line},", 1),
        ("label,{names}", "{square},", 1),
        (",room,{names}", '{line},"hall, east",', 2),
        ('"",{names}', '"{count}",', 1),  # R
        ("", "{count},", 1),
        ("", "2024-01-0{count},12:00:0{count},", 2),
        ("2024 campaign, 3.5 GHz\n\n{names}", "", 0),
        ("Run 3, hall, east, west, door, day 2", "", 0),
        ("Date,2024-01-05,by,Bo,Lund", "", 0),
        ("2024\nCarrier,3.5e9", "", 0),
        ("8 antennas\n,{names}", ",", 0),
    ],
)
@pytest.mark.parametrize("values", [H[:6, 0].real.astype(float), H[:6, 0].astype(complex)], ids=["real", "complex"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_headings_labels_and_indices_are_skipped_and_counted(header, label, skipped, values, delimiter):
    lines = [header.format(numbers="0,1,2,3,4", names="a1,a2,a3,a4,a5")]
    for line, row in enumerate(values.tolist()):
        lines.append(label.format(line=line, count=line + 1, square=line**2) + ",".join(map(str, row)))
    np.testing.assert_array_equal(table("\n".join(lines).replace(",", delimiter)), values)
    counts = [note.split()[1] for note in read_arrays(Path("H.csv"))[""].notes if note.startswith("Skipped")]
    assert counts == [str(skipped)] * bool(skipped)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_spreadsheets_encodings_are_read(encoding):
    Path("H.csv").write_text("Büro;Re;Im\nTür;1,5;-2\nSüd;0;0,25\n", encoding, newline="\r\n")
    np.testing.assert_array_equal(whole("H.csv"), [[1.5, -2], [0, 0.25]])


def test_a_lone_i_is_a_number_among_complex_ones():
    np.testing.assert_array_equal(table("h1,h2\ni,1+2i\n"), [[1j, 1 + 2j]])
    np.testing.assert_array_equal(table("i,re,im\n0,0.5,2\n1,3,4\n2,5,6\n"), [[0.5, 2], [3, 4], [5, 6]])


def test_a_line_of_totals_is_no_channel():
    np.testing.assert_array_equal(table("id,I,Q\na,1.5,2\nb,3,4\nTotal,4.5,6\n"), [[1.5, 2], [3, 4]])
    assert "Skipped the totals from line 4." in read_arrays(Path("H.csv"))[""].notes


def test_a_header_that_claims_gigabytes_is_not_believed():
    Path("H.npy").write_bytes(b"\x93NUMPY\x02\x00" + struct.pack("<I", 2**32 - 1) + bytes(100))
    tracemalloc.start()
    with pytest.raises(beambench.BeambenchError, match="damaged"):
        read_arrays(Path("H.npy"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7


def test_whole_numbers_and_a_null_antenna_are_channels():
    quantised = np.random.default_rng(0).integers(-9, 9, (20, 4))
    for values in (quantised, np.c_[np.ones(12), np.zeros(12), H[:, 0].real.round(3)]):
        np.savetxt("H.csv", values, "%g", ",")
        np.testing.assert_allclose(whole("H.csv"), values, rtol=1e-6)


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
        ("7,1+2i\n3,3+4i\n9,5+6i\n", "column 1 is unlike the others"),
        ("0.5,0.25\n1+2i,3+4i\n", "line 1 has only real numbers"),
        ("0,1\n0.5,0.25\n", "may be a heading or a channel"),
        ("rssi,re0,im0\n-40.5,0.1,0.2\n", r"column 1 \('rssi'\) is unlike the others"),
        ("".join(f"{label},0.{label}1,0.2\n" for label in (4, 1, 1, 3, 2)), "column 1 is unlike the others"),
        ("".join(f"0.{time},{time**2}.5,0.2\n" for time in range(5)), "column 1 is unlike the others"),
        ("0,7,3\n1,4,4\n2,9,1\n", "column 1 is unlike the others"),
        ("0.1,0.2,0.3\nx,0.5,0.6\n0.7,0.8,0.9\n", "line 2: 'x' is not a number"),
        ("0.1,x,0.3\n0.4,0.5,0.6\n0.7,0.8,0.9\n", "line 1: 'x' is not a number"),
        ("0.1,0.2,0.3\n" + "x,0.5,0.6\n" * 3, "line 1 has a number in column 1"),
        ("re0,im0,re1,im1\n0.1,0.2,,\n", "line 2 has 2 values, where others have 4"),
        ("0.1,#NUM!,0.3\n" * 3, "'#NUM!' is not a number"),
        ("0.1,(0.2)\n0.3,0.4\n", r"'\(0.2\)' is not a number"),
        ("ca. 0.1,0.2,0.3\n0.4,0.5,0.6\n", "line 1: 'ca. 0.1' is not a number"),
        ("ca. 1+2i\n3+4i\n", "line 1 has a number in column 2"),
        ("time,h\n1+2i,3+4i\n0,5+6i\n", "line 2 has a number in column 1"),
        ("im0,re0\n0.1,0.2\n", "imaginary part before its real part"),
        ('"1,234",0.5\n', "thousands separators"),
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
