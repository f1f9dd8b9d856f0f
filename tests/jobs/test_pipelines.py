"""The pipelines in jobs/, against scikit-image, SciPy, NumPy and xarray."""

import h5py
import numpy as np
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from scipy import fft, ndimage
from skimage.transform import iradon

from conftest import DEVICES, ROOT, Ferry, need_cuda, sample

JOBS = ROOT / "jobs"


def correlation_with_iradon(ferry, scan, offset):
    ferry.call(
        "run", JOBS / "tomography/reconstruct.yaml", "--set", f"scan={scan}", "--set", f"offset={offset}", ranks=2
    )
    out = ferry.read("slices.h5")
    with h5py.File(ferry.folder / scan) as file:
        theta = file["exchange/theta"][()]
        proj, flat, dark = (file[f"exchange/data{name}"][()].astype("f8") for name in ("", "_white", "_dark"))
    atten = -np.log(np.maximum((proj - dark.mean(0)) / (flat.mean(0) - dark.mean(0)), 1e-6))
    means = np.pad(atten.mean(0), [(0, 0), (1, 1)], "edge")
    stripes = means[:, 1:-1] - np.median([means[:, :-2], means[:, 1:-1], means[:, 2:]], 0)
    assert_allclose(out["sinogram"], atten - stripes, atol=1e-5)

    # iradon takes the axis to be the middle column, so the sinogram is padded on one side until it is.
    size = proj.shape[2]
    centred = np.pad(out["sinogram"][:, 1].T, [(max(-2 * offset, 0), max(2 * offset, 0)), (0, 0)])
    expected = iradon(centred, theta, size, circle=False)
    inside = np.hypot(*(np.indices((size, size)) - size // 2)) < size // 2 - abs(offset) - 1
    assert_allclose(out["slices"][1][inside], expected[inside], atol=1e-3 * expected.max())
    return np.corrcoef(out["slices"][1][inside], expected[inside])[0, 1]


def test_a_real_scan_reconstructs_as_scikit_image_does(ferry):
    correlation = correlation_with_iradon(ferry, sample("tooth.h5"), offset=-25)
    print(f"correlation: {correlation:.8f}")
    assert correlation > 0.99


def test_the_phantom_comes_back(ferry):
    ferry.call("run", JOBS / "tomography/phantom.yaml")
    assert correlation_with_iradon(ferry, "scan.h5", offset=0) > 0.99
    half_width = 128
    densities = ferry.read("slices.h5")["slices"][0] * half_width
    assert_allclose([densities[175:185, 120:130].mean(), densities[52:62, 123:133].mean()], [0.6, 1.1], atol=0.02)


@pytest.mark.parametrize(("device", "turns"), [*((device, 1) for device in DEVICES), ("cpu", 30)])
def test_fourier_reconstruction_takes_any_centre_and_uneven_angles(tmp_path, device, turns):
    each, rng = Ferry(tmp_path, device), np.random.default_rng(3)
    size, offset, depths = 101, -3.5, np.linspace(1, 2, 9)
    theta = rng.permutation(np.concatenate([np.linspace(-20, 40, 200, endpoint=False), np.linspace(220, 340, 150)]))
    theta = (theta + 360 * np.arange(turns)[:, None]).ravel()
    turn = np.radians(theta)[:, None]
    across = np.arange(size) - size // 2 - offset - 12 * np.cos(turn) - 7 * np.sin(turn)
    path = np.sqrt(2 * np.pi) * 6 * np.exp(-(across**2) / 72)[:, None] * depths[:, None] / 50  # Of a Gaussian.
    ones = np.ones((1, 9, size))
    scan = {"data": np.exp(-path), "data_white": ones, "data_dark": 0 * ones, "theta": theta}
    each.data("scan.h5", **{f"exchange/{name}": value for name, value in scan.items()})
    each.call("run", JOBS / "tomography/fourier.yaml", "--set", f"offset={offset}", ranks=2)
    row, column = np.indices((size, size)) - size // 2
    expected = np.exp(-((column - 12) ** 2 + (row + 7) ** 2) / 72) * depths[:, None, None] / 50
    inside = np.hypot(row, column) < 45
    assert_allclose(each.read("slices.h5")["slices"][:, inside], expected[:, inside], atol=2e-4)

    with h5py.File(each.folder / "scan.h5", "r+") as file:
        file["exchange/theta"][5] = np.nan
    refusal = each.call("run", JOBS / "tomography/fourier.yaml", "--overwrite", status=1).stderr
    assert "weigh_angles" in refusal


def test_back_projection_with_textures_is_iradon(each):
    theta = np.arange(0, 180, 4.0)
    sinograms = ndimage.gaussian_filter1d(np.random.default_rng(5).random((3, len(theta), 41), "f4"), 2)
    turns = np.stack([np.cos(np.radians(theta)), np.sin(np.radians(theta))], 1).astype("f4")
    each.data(sinograms=sinograms, turns=turns)
    slices = each.run(
        """
        inputs:
          sinograms: {file: in.h5, dims: [h, angle, w]}
          turns: {file: in.h5, dims: [angle, two]}
        sizes: {y: w, x: w}
        outputs: {slices: {file: out.h5, dims: [h, y, x], dtype: float32}}
        tile: {h: 2, y: 30}
        steps:
          - kernel: backproject
            source: backproject_texture.cu
            args: [slices, sinograms, turns, h, angle, w, y, y.offset, y.total, x, w // 2]
            threads: [x, y, h]
            split: [h, y]
            textures: {sinograms: {filter: linear, layered: true}}
        """
    )["slices"]
    inside = np.hypot(*(np.indices((41, 41)) - 20)) < 19
    for found, sinogram in zip(slices, sinograms, strict=True):
        assert_allclose(found[inside], 2 * iradon(sinogram.T, theta, filter_name=None)[inside], rtol=3e-4)


def beamline_sinogram(scan):
    with h5py.File(scan) as file:
        proj, flat, dark = (file[f"exchange/data{name}"][()].astype("f8") for name in ("", "_white", "_dark"))
    beam, usual = flat.mean(0) - dark.mean(0), ndimage.median_filter(proj, (1, 3, 3), mode="nearest")
    passed = (np.where(proj - usual > 0.1 * beam, usual, proj) - dark.mean(0)) / beam
    padded = np.pad(passed, [(0, 0), (40, 40), (40, 40)], "edge")
    squares = sum(np.ix_(*((2 * np.pi * fft.fftfreq(n)) ** 2 for n in padded.shape[1:])))
    atten = -np.log(fft.ifft2(fft.fft2(padded) / (1 + 0.5 * squares)).real[:, 40:-40, 40:-40])
    order, sinogram = np.argsort(atten, 0), np.empty_like(atten)
    np.put_along_axis(sinogram, order, ndimage.median_filter(np.sort(atten, 0), (1, 1, 11)), 0)
    return sinogram


def check_beamline(ferry, scan, centre, *flags):
    ferry.call("run", JOBS / "tomography/beamline.yaml", "--set", f"scan={scan}", *flags, ranks=2, timeout=300)
    out = ferry.read("slices.h5")
    assert out["centre"] == pytest.approx(centre, abs=0.5)
    # Rounding may exchange the ranks of two nearly equal values.
    errors = np.abs(out["sinogram"] - beamline_sinogram(ferry.folder / scan))
    assert np.quantile(errors, 0.99) < 1e-4 and errors.mean() < 2e-5

    with h5py.File(ferry.folder / scan) as file:
        theta, size = file["exchange/theta"][()], out["slices"].shape[1]
    shift = size // 2 - out["centre"]
    expected = iradon(ndimage.shift(out["sinogram"][:, 1].T, (shift, 0), order=3), theta, size, circle=False)
    inside = np.hypot(*(np.indices((size, size)) - size // 2)) < size // 2 - abs(shift) - 8
    assert np.corrcoef(out["slices"][1][inside], expected[inside])[0, 1] > 0.999
    assert out["slices"][1][inside].mean() == pytest.approx(expected[inside].mean(), rel=0.01)

    black, white = np.quantile(out["slices"], [0.001, 0.999])
    assert_allclose(out["grey"], 255 * np.clip((out["slices"] - black) / (white - black), 0, 1), atol=0.501)


def test_the_beamline_job_finds_a_real_scans_centre(ferry):
    check_beamline(ferry, sample("tooth.h5"), 295.5)


@pytest.mark.parametrize("fourier", [0, 1])
def test_the_beamline_job_removes_zingers_and_finds_a_shifted_centre(ferry, fourier):
    ferry.call("run", JOBS / "tomography/phantom.yaml")
    with h5py.File(ferry.folder / "scan.h5") as scan, h5py.File(ferry.folder / "shifted.h5", "w") as shifted:
        for name, data in scan["exchange"].items():
            shifted[f"exchange/{name}"] = np.pad(data, [(0, 0), (0, 0), (9, 0)], "edge") if data.ndim == 3 else data[()]
        shifted["exchange/data"][::7, 1, 100] = 65535
    check_beamline(ferry, "shifted.h5", 128 + 9, "--set", f"fourier={fourier}")


def test_one_job_gives_profiles_hits_and_peaks(each):
    each.call("run", JOBS / "detector/simulate.yaml", JOBS / "detector/reduce.yaml", ranks=2, timeout=300)
    with h5py.File(each.folder / "frames.h5") as file:
        frames, good = file["entry/data/data"][()], file["entry/instrument/detector/pixel_mask"][()] == 0
    y, x = np.indices(good.shape)
    radius = np.hypot(y - 100, x - 110)
    corrected = frames * good / np.cos(np.arctan(radius / 400)) ** 3
    out, rings = each.read("reduced.h5"), np.where(good, radius // 2, -1).astype(int)
    assert_allclose(out["profile"], [ndimage.mean(frame, rings, range(50)) for frame in corrected], rtol=1e-5)
    hits = np.arange(3, 60, 7)
    assert_array_equal(out["hit_frame"], hits)
    assert_array_equal(out["hit_data"], frames[hits], strict=True)
    peaks = np.nonzero((corrected > 100) & (corrected == ndimage.maximum_filter(corrected, (1, 3, 3))))
    assert_array_equal([out[f"peak_{name}"] for name in ("frame", "y", "x")], peaks)
    assert_allclose(out["peak_height"], corrected[peaks], rtol=1e-6)


def test_vorticity_spectrum_and_deposit(each):
    n = 20
    Ferry(each.folder).call("run", JOBS / "simulation/snapshot.yaml", "--set", f"cells={n}", "--set", "particles=5000")
    with h5py.File(each.folder / "snapshot.h5", "r+") as file:
        file["centres"] = (np.arange(n) + 0.5) / n
        file["centres"].make_scale()
        for name, axis in np.ndindex(3, 3):
            dim = file["uvw"[name]].dims[axis]
            dim.detach_scale(dim[0])
            dim.attach_scale(file["centres"])
    each.call("run", JOBS / "simulation/analyse.yaml", ranks=2, timeout=300)
    given, out = each.read("snapshot.h5"), each.read("analysis.h5")
    flow = np.array([given[name] for name in "wvu"], "f8")

    def slope(i, j):
        return ndimage.correlate1d(flow[i], [-n / 2, 0, n / 2], j, mode="wrap")

    curl = [slope(i, j) - slope(j, i) for i, j in ((0, 1), (1, 2), (2, 0))]
    assert_allclose(out["vorticity"], np.linalg.norm(curl, axis=0), atol=1e-5)

    shells = np.rint(np.sqrt(sum(np.ix_(*[fft.fftfreq(n, 1 / n) ** 2] * 3)))).astype(int)
    energy = (np.abs(fft.fftn(flow, axes=(1, 2, 3), norm="forward")) ** 2).sum(0) / 2
    assert_allclose(out["spectrum"], np.bincount(shells.ravel(), energy.ravel(), n + 1), rtol=1e-4, atol=1e-12)
    assert out["spectrum"].sum() == pytest.approx((flow**2).sum(0).mean() / 2, rel=1e-5)

    distances = np.abs((given["position"].T[:, :, None] * n - np.arange(n) + n / 2) % n - n / 2)
    expected = np.einsum("p,pz,py,px->zyx", given["mass"], *np.maximum(1 - distances, 0), optimize=True)
    assert_allclose(out["deposit"], expected, atol=1e-10)


def test_detector_frames_to_profiles_and_hits(each):
    each.call("run", *(JOBS / f"detector/{name}.yaml" for name in ("simulate", "find-hits", "keep-hits")), ranks=2)
    with h5py.File(each.folder / "frames.h5") as file:
        frames, good = file["entry/data/data"][()], file["entry/instrument/detector/pixel_mask"][()] == 0
    y, x = np.indices(good.shape)
    ring = (np.hypot(y - 100, x - 110) / 2).astype(int)
    out, kept = each.read("hits.h5"), each.read("kept.h5")
    assert_allclose(out["profile"], np.transpose([frames[:, good & (ring == r)].mean(1) for r in range(50)]), rtol=1e-6)
    assert_array_equal(out["pixels"], np.bincount(ring[good])[:50])
    hits = np.flatnonzero((frames[:, good] > 100).sum(1) >= 10)
    assert_array_equal(hits, np.arange(3, 60, 7))
    assert_array_equal(np.flatnonzero(out["hit"]), hits)
    assert_array_equal(kept["frame"], hits)
    assert_array_equal(kept["data"], frames[hits], strict=True)


def test_climatology_and_anomalies_match_xarray(each):
    years = range(1995, 2003)
    for year in years:
        Ferry(each.folder).call("run", JOBS / "climate/one-year.yaml", "--set", f"year={year}")
    each.call("run", JOBS / "climate/anomalies.yaml", ranks=3)
    tas = xarray.concat([xarray.load_dataset(each.folder / f"tas_{year}.nc")["tas"] for year in years], "year")
    assert 200 < tas.min() < tas.max() < 320
    assert tas.isnull().any()
    out = xarray.load_dataset(each.folder / "anomalies.nc")
    xarray.testing.assert_allclose(out["climatology"], tas.mean("year"), atol=1e-4, rtol=0)
    xarray.testing.assert_allclose(out["anomaly"], tas - tas.mean("year"), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("each", "calendar"),
    [(DEVICES[-1], "standard"), (DEVICES[0], "noleap"), (DEVICES[0], "360_day")],
    indirect=["each"],
)
def test_normals_of_daily_files_match_xarray(each, calendar):
    for year in (1999, 2000, 2001):
        days = {"standard": 365 + (year == 2000), "noleap": 365, "360_day": 360}[calendar]
        settings = (f"--set={setting}" for setting in (f"year={year}", f"calendar={calendar}", f"days={days}"))
        Ferry(each.folder).call("run", JOBS / "climate/daily.yaml", *settings)
    assert not each.call("run", JOBS / "climate/normals.yaml", "--set", "last=2000", ranks=2).stderr
    tas = xarray.concat([xarray.load_dataset(path).tas for path in sorted(each.folder.glob("day_*.nc"))], "time")
    assert tas.isnull().any()
    normals = tas.sel(time=slice("1991", "2000")).groupby("time.month").mean()
    anomaly = (tas.groupby("time.month") - normals).drop_vars("month")
    expected = {
        "normals": normals,
        "anomaly": anomaly,
        "smooth": anomaly.rolling(time=31, center=True, min_periods=1).mean(),
        "extreme": tas.quantile(0.9, "time").drop_vars("quantile"),
        "global_mean": anomaly.weighted(np.cos(np.radians(tas.lat))).mean(["lat", "lon"]),
    }
    out = xarray.load_dataset(each.folder / "normals.nc")
    for name, value in expected.items():
        xarray.testing.assert_allclose(out[name], value, atol=1e-10, rtol=0)
        assert out[name].units == "K"


def test_nvrtc_compiles_the_pipelines(ferry):
    need_cuda()
    ferry.call(
        "run", *(JOBS / f"{name}.yaml" for name in ("climate/one-year", "detector/simulate", "detector/find-hits"))
    )
    jobs = [JOBS / "tomography/phantom.yaml", JOBS / "tomography/reconstruct.yaml", JOBS / "climate/anomalies.yaml"]
    jobs += [JOBS / f"{name}.yaml" for name in ("tomography/beamline", "simulation/snapshot")]
    assert ferry.call("check", *jobs, "--arch", "sm_90", timeout=300).stdout.count("ok for sm_90") == 5
    assert "ok, cut in" in ferry.call("verify", JOBS / "detector/find-hits.yaml").stdout
