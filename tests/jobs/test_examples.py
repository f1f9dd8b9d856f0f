"""Every job in jobs/ against a reference of its own."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

from conftest import ROOT, Ferry, need_cuda

JOBS = sorted(path.stem for path in (ROOT / "jobs").glob("*.yaml") if path.stem != "sample-data")


def neighbourhoods(volume, shape):
    return sliding_window_view(np.pad(volume.astype("f8"), [(n // 2, n // 2) for n in shape], "edge"), shape)


def seven_points(volume, centre, around):
    weights = np.zeros((3, 3, 3))
    weights[:, 1, 1] = weights[1, :, 1] = weights[1, 1, :] = around
    weights[1, 1, 1] = centre
    return np.einsum("...ijk,ijk", neighbourhoods(volume, (3, 3, 3)), weights)


def convolve2d(data):
    sobel = np.array([[1, 0, -1], [2, 0, -2], [1, 0, -1]])
    return {"edges": np.einsum("...kij,ij", neighbourhoods(data["volume"], (1, 3, 3)), sobel[::-1, ::-1]).sum(-1)}


def jacobi(data):
    u = data["flat"].astype("f8")
    for _ in range(100):
        u[1:-1, 1:-1] = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4
    return {"u": u}


def nbody(data):
    bodies, velocity = data["bodies"].astype("f8"), np.zeros(data["bodies"].shape)
    for _ in range(10):
        r = bodies[None, :, :3] - bodies[:, None, :3]
        velocity[:, :3] += 1e-4 * np.einsum("ijk,ij->ik", r, bodies[:, 3] / ((r**2).sum(-1) + 0.05**2) ** 1.5)
        bodies += 1e-4 * velocity
    return {"bodies": bodies, "velocity": velocity}


def splitmix64(seed, count):
    z = np.uint64(seed) + np.arange(1, count + 1, dtype="u8") * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
        z = (z ^ z >> shift) * np.uint64(factor)
    return z


def monte_carlo(_):
    assert splitmix64(1234567, 1)[0] == 6457827717110365317  # The generator's published first output.
    bits = splitmix64(1, 10**7)
    hits = np.count_nonzero((bits >> 33) ** 2 + (bits & 0x7FFFFFFF) ** 2 < 2**62)
    assert 4 * hits / 1e7 == pytest.approx(np.pi, abs=2e-3)
    return {"hits": hits}


REFERENCES = {
    "binning": lambda d: {"binned": d["volume"][:, :248].reshape(24, 62, 4, 75, 4).mean((2, 4), "f8")},
    "convolve2d": convolve2d,
    "dgemm": lambda d: {"c": d["a"] @ d["b"]},
    "flatfield": lambda d: {"attenuation": -np.log((d["counts"] - d["dark"].astype("f8")) / (d["flat"] - d["dark"]))},
    "histogram": lambda d: {"counts": np.histogram(d["volume"], 64, (0, 1))[0]},
    "jacobi": jacobi,
    "median3d": lambda d: {"median": np.median(neighbourhoods(d["volume"], (3, 3, 3)), axis=(3, 4, 5))},
    "monte-carlo": monte_carlo,
    "nbody": nbody,
    "saxpy": lambda d: {"z": 2.5 * d["x"].astype("f8") + d["y"]},
    "stencil7": lambda d: {"laplacian": seven_points(seven_points(d["volume"], 0.4, 0.1), -6, 1)},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("examples")
    Ferry(path).call("run", ROOT / "jobs/sample-data.yaml")
    return path


@pytest.mark.parametrize("name", JOBS)
def test_an_example_matches_its_reference_on_each_device(folder, name):
    data = Ferry(folder).read("sample.h5")
    assert data["volume"].std() > 0.2
    expected = REFERENCES[name](data)
    for device, ranks in [("cpu", 0), ("cpu", 3), ("standin", 2)]:
        ferry = Ferry(folder, device)
        ferry.call("run", ROOT / f"jobs/{name}.yaml", "--overwrite", ranks=ranks)
        out = ferry.read(f"{name}.h5")
        assert out.keys() == expected.keys()
        for key, value in out.items():
            tolerance = 0 if value.dtype.kind in "iu" else 1e-5
            assert_allclose(value, expected[key], rtol=tolerance, atol=tolerance, err_msg=f"{device} {key}")


@pytest.mark.parametrize("name", JOBS)
def test_verify_passes_an_example(folder, name):
    assert "ok, cut in" in Ferry(folder).call("verify", ROOT / f"jobs/{name}.yaml").stdout


def test_nvrtc_compiles_every_example(folder):
    need_cuda()
    jobs = sorted((ROOT / "jobs").glob("*.yaml"))
    assert Ferry(folder).call("check", *jobs, "--arch", "sm_90").stdout.count("ok for sm_90") == len(jobs)
