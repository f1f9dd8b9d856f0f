"""A lazy array's values are those that its memory, its files and its functions had when it was made."""

import os
import subprocess

import h5py
import numpy as np
import pytest
import scipy.special
import xarray as xr

from conftest import Ferry
from package import ferry, in_own_folder, script  # noqa: F401


def test_memory_is_copied_unless_it_is_shared_on_purpose():
    buffer, mapped = np.zeros(3), np.memmap("raw", "f8", "w+", shape=3)
    loose = mapped.copy()
    arrays = [ferry.asarray(x) for x in (buffer, loose)] + [ferry.asarray(mapped, copy=True), ferry.zeros(3) + loose]
    arrays += [ferry.asarray(buffer, copy=False), ferry.asarray(mapped)]
    buffer[:] = mapped[:] = loose[:] = 1
    assert [values[0] for values in ferry.compute(*arrays)] == [0, 0, 0, 0, 1, 1]


def write(name, values):
    dataset = xr.Dataset({"x": ("n", values)})
    dataset.to_zarr(name, mode="w", consolidated=False) if name.endswith("zarr") else dataset.to_netcdf(name)


@pytest.mark.parametrize("name", ["a.nc", "a.zarr"])
@pytest.mark.parametrize("values", [np.uint8([3, 4]), [800.5, 900.5], np.uint8([1, 2, 3])])
def test_a_file_that_has_changed_is_refused(name, values):
    write(name, np.uint8([1, 2]))
    y = ferry.open(name, "x") + 1
    write(name, values)
    for use in (
        y.compute,
        lambda: ferry.save("out.h5", {"y": y}),
        lambda: ferry.to_job("job.yaml", "out.h5", {"y": y}),
    ):
        with pytest.raises(ferry.Error, match=f"{name}.* has changed since it was opened"):
            use()
    assert os.listdir() == [name]


def test_so_is_a_change_behind_a_link_a_pattern_with_other_files_and_a_file_that_has_gone(tmp_path):
    for name in ("a1.h5", "a3.h5", "target.h5", "gone.h5"):
        Ferry(tmp_path).data(name, x=np.zeros(2))
    with h5py.File("link.h5", "w") as file:
        file["x"] = h5py.ExternalLink("target.h5", "x")
    arrays = ferry.open("link.h5", "x"), ferry.open("a*.h5", "x", stack="k")[1], ferry.open("gone.h5", "x")
    with h5py.File("target.h5", "r+") as file:
        file["x"][0] = 1
    os.rename("gone.h5", "a2.h5")
    for array, name in zip(arrays, ("target.h5", r"a\*.h5", "gone.h5"), strict=True):
        with pytest.raises(ferry.Error, match=f"{name}' has changed"):
            array.compute()


def test_so_is_another_file_of_the_same_size_and_time_but_not_a_change_of_permissions():
    for i in range(2):
        write(f"{i}.nc", [float(i)])
        os.utime(f"{i}.nc", (1e9, 1e9))
        x = ferry.open("0.nc", "x")
    os.chmod("0.nc", 0o444)
    assert x.item() == 0
    os.replace("1.nc", "0.nc")
    with pytest.raises(ferry.Error, match="has changed"):
        x.compute()


def test_an_integer_that_could_be_missing_is_an_index():
    xr.Dataset({"i": ("n", np.int16([2, -1]), {"_FillValue": -1})}).to_netcdf("a.nc")
    i = ferry.open("a.nc", "i")
    assert "abc"[i[0]] == "c" and ferry.arange(5)[i[0] :].shape == (3,)
    with pytest.raises(ValueError, match="NaN"):
        range(i[1])


def test_only_numpys_ufuncs_and_their_equals_go_by_their_names():
    x = np.int16([1, 2])
    for ufunc in (scipy.special.round, np.frompyfunc(abs, 1, 1)):
        with pytest.raises(TypeError, match="of another package than NumPy"):
            ufunc(ferry.asarray(x))
    small = x.astype("i1")
    np.testing.assert_allclose(
        scipy.special.erf(ferry.asarray(small)).compute(), scipy.special.erf(small), 1e-6, strict=True
    )


def test_values_without_axes_keep_their_signs(tmp_path):
    parts = [0.0, -0.0, -1.0, np.nan, -np.nan, -np.inf]
    numbers = [complex(a, b) for a, b in zip(parts * 2, parts[1:] + parts[::-1] + parts[:1], strict=True)] + parts

    def results(make):
        found = [make(np.array(number)) for number in numbers]
        found += [np.where(make([True]), number, make(np.float32([1]))) for number in numbers]
        return [*found, np.pad(make([1.0]), 1, constant_values=-np.nan), np.sqrt(make(np.complex64(complex(-1, -0.0))))]

    lazy, expected = results(ferry.asarray), results(np.asarray)
    saved = ferry.save("out.h5", {f"x{i}": x for i, x in enumerate(lazy)})
    with h5py.File("out.h5") as file:
        for found in (ferry.compute(*lazy), [file[name][...] for name in sorted(saved, key=lambda x: int(x[1:]))]):
            assert [(x.dtype, x.tobytes()) for x in found] == [(x.dtype, x.tobytes()) for x in expected]


# It counts threads as OpenBLAS and MKL do, and its product is what a call would be allowed.
BLAS = """
static int everywhere = 8;
static _Thread_local int here;
#ifdef MKL
int MKL_Set_Num_Threads_Local(int n) { int earlier = here; here = n; return earlier; }
void MKL_Set_Num_Threads(int n) { everywhere = n; }
#else
void openblas_set_num_threads(int n) { everywhere = n; }
int openblas_get_num_threads(void) { return everywhere; }
#endif
int threads(void) { return here ? here : everywhere; }
void dgemm_(char* p, char* q, int* m, int* n, int* k, void* alpha, void* a, int* lda, void* b, int* ldb, void* beta, double* c) {
  for (int i = 0; i < *m * *n; ++i) c[i] = threads();
}
"""


@pytest.mark.parametrize("kind", ["OPENBLAS", "MKL"])
def test_a_blas_has_one_thread_only_while_ferry_calls_it(tmp_path, kind):
    (tmp_path / "blas.c").write_text(BLAS)
    subprocess.run(["cc", "-shared", "-fPIC", f"-D{kind}", "blas.c", "-o", "blas.so"], check=True)
    printed = script(
        tmp_path,
        "import ctypes, os, numpy as np, ferry\n"
        "os.environ['FERRY_BLAS'] = os.path.abspath('blas.so')\n"
        "x = ferry.asarray(np.ones((2000, 4)))\n"
        "print((x @ x[:4]).compute(device='cpu', tile={'axis2': 10}).max(), ctypes.CDLL('./blas.so').threads())\n",
    )
    assert printed.split() == ["1.0", "8"]


def test_integers_with_missing_values_serve_as_positions_labels_and_bits():
    stored = np.int16([2, -9, 0, -1, 2])
    xr.Dataset({"k": ("n", stored, {"_FillValue": np.int16(-9)}), "f": ("n", stored * 1.0)}).to_netcdf("a.nc")
    k, table = ferry.open("a.nc", "k"), ferry.asarray([10.0, 20, 30])
    found = ferry.compute(k, table[k], table.take(k[::-1], mode="clip"), np.bincount(k + 1), k[2:] & 3, ~k)
    expected = (
        [2, np.nan, 0, -1, 2],
        [30, np.nan, 10, 30, 30],
        [30, 10, 10, np.nan, 30],
        [1, 1, 0, 2],
        [0, 3, 2],
        ~stored,
    )
    for values, wanted in zip(found, expected, strict=True):
        np.testing.assert_array_equal(values, wanted)
    assert found[-1].dtype == np.int16
    for index in (k + 1, k / 2, ferry.open("a.nc", "f")):
        with pytest.raises(IndexError):
            table[index]


def test_a_truncated_file_leaves_libhdf5_able_to_close(tmp_path):
    write("a.nc", np.arange(1000.0))
    os.truncate("a.nc", 5000)
    text = """
        import ferry
        try:
            ferry.run({"inputs": {"x": {"file": "a.nc"}}, "outputs": {"y": {"like": "x", "init": "x"}}})
        except ferry.Error as error:
            print("is cut short" in str(error))
        """
    assert script(tmp_path, text, stderr=subprocess.STDOUT) == "True\n"
