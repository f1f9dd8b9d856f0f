"""The pipelines in jobs/ on what real detectors write: bad pixels, NXtomo scans and Dectris's master files."""

import shutil

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from conftest import ROOT, sample

JOBS = ROOT / "jobs"
DETECTOR = "entry/instrument/detector"
SIZE, ROWS = 64, 9
DEPTHS = np.linspace(1, 1.4, ROWS)


def scan(theta, dtype):
    """Of a Gaussian, in an uneven beam."""
    turn = np.radians(theta)[:, None]
    across = np.arange(SIZE) - SIZE // 2 - 5 * np.cos(turn) - 3 * np.sin(turn)
    path = np.sqrt(2 * np.pi) * 6 * np.exp(-(across**2) / 72)[:, None] * DEPTHS[:, None] / 20
    beam = 20000 + 3000 * np.cos(np.arange(SIZE) / 9 + np.arange(ROWS)[:, None] / 9)
    noise = np.random.default_rng(1).normal(100, 2, (4, ROWS, SIZE))
    return [np.rint(frames).astype(dtype) for frames in (100 + beam * np.exp(-path), beam + noise[::-1], noise)]


def check_gaussian(ferry):
    out = ferry.read("slices.h5")
    assert all(np.isfinite(value).all() for value in out.values())
    row, column = np.indices((SIZE, SIZE)) - SIZE // 2
    expected = np.exp(-((column - 5) ** 2 + (row + 3) ** 2) / 72) * DEPTHS[:, None, None] / 20
    inside = np.hypot(row, column) < 28
    assert_allclose(out["slices"][:, inside], expected[:, inside], atol=0.035 * expected.max())


def reconstruct(ferry, job, *flags, **options):
    plain = ["--set", "paganin=0", "--set", "stripe=1"] if job == "beamline" else []
    return ferry.call("run", JOBS / f"tomography/{job}.yaml", "--overwrite", *plain, *flags, **options)


def exchange(ferry, theta, data, flats, darks):
    datasets = {"data": data, "data_white": flats, "data_dark": darks, "theta": theta}
    ferry.data("scan.h5", **{f"exchange/{name}": value for name, value in datasets.items()})


@pytest.mark.parametrize(
    ("job", "dtype", "flags"),
    [
        ("reconstruct", "u2", [0, 65535]),
        ("reconstruct", "f4", [np.nan, np.inf, -np.inf, -1, np.finfo("f4").max]),
        ("fourier", "i4", [-1, -2, 2**31 - 1]),
        ("beamline", "u2", [0, 65535]),
    ],
)
def test_bad_pixels_leave_the_slices_right(ferry, job, dtype, flags):
    theta = np.arange(0, 180, 2.0)
    data, flats, darks = stacks = scan(theta, dtype)
    for i, flag in enumerate(flags):
        for frames in stacks:
            frames[:, 0, 20 + 4 * i] = flag
        data[:, 1, 21 + 4 * i] = flats[:, 2, 22 + 4 * i] = darks[:, 6, 23 + 4 * i] = flag
        data[7 + i, 5:8, 30:33] = flats[1, 7, 25 + 4 * i] = darks[2, 8, 26 + 4 * i] = flag
    data[::3, 8, 40] = 50  # Below the dark.
    data[20] = flags[-1]
    for frames in stacks:
        frames[:, 3:5] = frames[:, :, 44:46] = flags[0]  # The gaps between modules.
        frames[:, 8, 0] = 3000  # Stuck.
        frames[:, 6:, 12:15] = np.random.default_rng(len(frames)).normal(100, 2, (len(frames), 3, 3))  # Blind.
    exchange(ferry, theta, *stacks)
    reconstruct(ferry, job, "--tile", "h=2", ranks=2)
    check_gaussian(ferry)


@pytest.mark.parametrize(
    ("job", "dtype", "full"), [("reconstruct", "u2", 32767), ("reconstruct", "f4", 65535), ("fourier", "i4", 2**20 - 1)]
)
def test_saturation_below_the_types_limit_and_a_flat_without_beam_are_left_out(ferry, job, dtype, full):
    theta = np.arange(0, 180, 2.0)
    data, flats, darks = scan(theta, dtype)
    flats[1] = darks[0]
    data[:, 4, 30] = flats[:, 4, 30] = flats[:, 2, 36] = data[5:9, 6, 33] = full
    exchange(ferry, theta, data, flats, darks)
    reconstruct(ferry, job)
    check_gaussian(ferry)


def nxtomo(ferry, entry, has_darks=True):
    """With uneven angles in radians, flats at both ends, and frames that must be left out."""
    theta = np.concatenate([np.arange(0, 60, 1.0), np.arange(60, 180, 3.0)])
    data, flats, darks = scan(theta, "u2")
    if not has_darks:
        data, flats, darks = data - 100, flats - 100, darks[:0]
    wrong = np.full((2, ROWS, SIZE), 500, "u2")
    runs = [(darks, 2), (flats[:2], 1), (data[:50], 0), (wrong, 3), (data[50:], 0), (flats[2:], 1), (wrong, -1)]
    frames = np.concatenate([run for run, _ in runs])
    control = np.concatenate([np.full(len(run), key) for run, key in runs])
    angles, mask = np.full(len(frames), np.nan), np.zeros((ROWS, SIZE), "u4")
    angles[control == 0] = np.radians(theta)
    frames[control == 0, 2, 30], mask[2, 30] = 900, 1
    frames[control == 0, 6, 30:33] = 50001
    with h5py.File(ferry.folder / "scan.h5", "a") as file:
        detector = file.create_group(f"{entry}/instrument/detector")
        detector.create_dataset("data", data=frames, chunks=(1, ROWS, SIZE), compression="gzip")
        detector.update(image_key=np.maximum(control, 0), image_key_control=control)
        detector.update(pixel_mask=mask, saturation_value=50000)
        file[f"{entry}/sample/rotation_angle"] = angles
        file[f"{entry}/sample/rotation_angle"].attrs["units"] = "rad"


@pytest.mark.parametrize("job", ["reconstruct", "fourier", "beamline"])
def test_an_nxtomo_scan_needs_only_its_name(ferry, job):
    nxtomo(ferry, "entry0007")
    reconstruct(ferry, job, ranks=2)
    check_gaussian(ferry)


def test_one_of_several_entries_must_be_named_and_needs_no_darks(ferry):
    nxtomo(ferry, "first")
    nxtomo(ferry, "second", has_darks=False)
    assert "/first/instrument/detector/data, /second/" in reconstruct(ferry, "reconstruct", status=2).stderr
    reconstruct(ferry, "reconstruct", "--set", "entry=second")
    check_gaussian(ferry)


def test_the_axis_of_a_short_scan_in_any_order_is_found(ferry):
    for span in (120, 180):
        theta = np.random.default_rng(3).permutation(np.linspace(0, span, 90) - 50) % 360
        exchange(ferry, theta, *scan(theta, "u2"))
        reconstruct(ferry, "beamline")
        assert ferry.read("slices.h5")["centre"] == pytest.approx(SIZE // 2, abs=0.1)


def test_a_scan_without_a_valid_pixel_fails(ferry):
    theta = np.arange(0, 180, 2.0)
    data, flats, darks = scan(theta, "u2")
    exchange(ferry, theta, data, darks, flats)
    assert "no pixel is valid" in reconstruct(ferry, "reconstruct", status=1).stderr
    assert not (ferry.folder / "slices.h5").exists()


def test_a_real_scan_with_dead_pixels_on_two_gpus_gives_the_cpus_slices(gpu):
    def run(*flags, **options):
        printed = reconstruct(gpu, "reconstruct", "--set", "offset=-25", *flags, timeout=300, **options).stdout
        return printed, gpu.read("slices.h5")

    shutil.copyfile(sample("tooth.h5"), gpu.folder / "scan.h5")
    _, clean = run("--device", "cpu")
    with h5py.File(gpu.folder / "scan.h5", "r+") as file:
        for name in ("data", "data_white", "data_dark"):
            for row, column in [(0, 0), (0, 250), (0, 400), (1, 295), (1, 330), (1, 331)]:
                file["exchange"][name][:, row, column] = 0
    _, expected = run("--device", "cpu")
    printed, found = run(ranks=2, env={"STANDIN_GPUS": "2"})
    assert "on cuda" in printed
    for name, value in found.items():
        difference = np.abs(value - expected[name]).max() / np.abs(expected[name]).max()
        damage = np.linalg.norm(value - clean[name]) / np.linalg.norm(clean[name])
        print(f"{name}: within {difference:.1e} of the CPU's largest value, and {damage:.2%} RMS from the clean scan's")
        assert np.isfinite(value).all() and difference < 1e-5 and damage < 0.03


@pytest.mark.parametrize(("dtype", "flags"), [("u2", [0, 65535]), ("f4", [np.nan, np.inf, -2])])
def test_the_flat_field_interpolates_bad_pixels(ferry, dtype, flags):
    angle, row, column = np.indices((3, 12, 20))
    expected = 0.5 + 0.1 * angle + 0.03 * row + 0.02 * column
    frames = [100 + 50000 * np.exp(-expected), np.full((12, 20), 50100), np.full((12, 20), 100)]
    counts, flat, dark = (np.rint(each).astype(dtype) for each in frames)
    for i, flag in enumerate(flags):
        counts[1, 2, 2 + 3 * i] = flat[4, 2 + 3 * i] = flag
        dark[6, 2 + 3 * i] = flag or 100
    counts[:, 8:10] = flat[8:10] = dark[8:10] = counts[:, :, 15] = flat[:, 15] = dark[:, 15] = 0
    ferry.data("sample.h5", counts=counts, flat=flat, dark=dark)
    ferry.call("run", JOBS / "flatfield.yaml", "--tile", "angle=1")
    assert_allclose(ferry.read("flatfield.h5")["attenuation"], expected, atol=2e-4)


@pytest.mark.parametrize("beam", [3000, 4095])
def test_the_flat_field_knows_twelve_bits_and_blind_columns(ferry, beam):
    counts, flat, dark = (np.full((12, 20), value, "u2") for value in (1100, beam, 100))
    counts[4, 4] = flat[4, 4] = 4095 if beam < 4095 else 0
    counts[:, 10:12], flat[:, 10:12] = 101, 102
    ferry.data("sample.h5", counts=counts[None], flat=flat, dark=dark)
    ferry.call("run", JOBS / "flatfield.yaml")
    assert_allclose(ferry.read("flatfield.h5")["attenuation"], np.log((beam - 100) / 1000), rtol=1e-5)


def sift(ferry, *jobs, **options):
    flags = ["--set=beam_y=7", "--set=beam_x=9", "--set=least=2"]
    for job in jobs:
        done = ferry.call("run", JOBS / f"detector/{job}.yaml", *(flags if job != "keep-hits" else []), **options)
    return done


def check_sifted(ferry, frames, is_valid):
    """The second and the last frame have the peaks (3, 4) and (11, 13)."""
    sift(ferry, "reduce", "find-hits", "keep-hits", ranks=2)
    reduced, hits, kept = (ferry.read(f"{name}.h5") for name in ("reduced", "hits", "kept"))
    radius = np.hypot(*(np.indices(frames.shape[1:]) - np.array([7, 9])[:, None, None]))
    counts = np.where(is_valid, frames, np.nan).astype("f8")
    for out, values in [(hits, counts), (reduced, counts * (np.hypot(400, radius) / 400) ** 3)]:
        expected = [np.nanmean(values[:, radius // 2 == ring], 1) for ring in range(4)]
        assert_allclose(out["profile"], np.transpose(expected), rtol=1e-5, atol=1e-6)
    numbers = [1, len(frames) - 1]
    assert_array_equal(hits["peaks"], 2 * np.isin(range(len(frames)), numbers))
    peaks = [(frame, *place) for frame in numbers for place in [(3, 4), (11, 13)]]
    assert_array_equal(np.transpose([reduced[f"peak_{name}"] for name in ("frame", "y", "x")]), peaks)
    for found in (reduced["hit_data"], kept["data"]):
        assert_array_equal(found, frames[numbers], strict=True)


def run_of(count, dtype):
    frames = np.random.default_rng(2).normal(0 if dtype == "f4" else 20, 3, (count, 16, 18)).astype(dtype)
    frames[[1, -1], 3, 4] = frames[[1, -1], 11, 13] = 500
    return frames


@pytest.mark.parametrize(
    ("dtype", "flags", "limits"),
    [
        ("u4", [2**32 - 1, 2**32 - 2], {}),
        ("i4", [-1, -2, 2**31 - 1], {}),
        ("f4", [np.nan, np.inf, -np.inf, -1], {}),
        ("i4", [501, -6], {"saturation_value": [500], "underload_value": -5}),
    ],
)
def test_bad_pixels_are_left_out_of_profiles_and_peaks(ferry, dtype, flags, limits):
    frames = run_of(4, dtype)
    is_valid = np.ones(frames.shape, bool)
    if limits:
        frames[0, 7, 9] = -5
    for i, flag in enumerate(flags):
        for place in [(1, 2 + i % 3, 5 - 2 * (i // 3)), (2, 7, 8 + i), (slice(None), 12, 10 + i)]:
            frames[place], is_valid[place] = flag, False
    ferry.data("frames.h5", **{"entry/data/data": frames}, **{f"{DETECTOR}/{k}": v for k, v in limits.items()})
    check_sifted(ferry, frames, is_valid)


def master_file(ferry, frames, mask):
    with h5py.File(ferry.folder / "frames.h5", "w") as master:
        for first in range(0, len(frames), 2):
            name, part = f"data_{first // 2 + 1:06}", frames[first : first + 2]
            with h5py.File(ferry.folder / f"run_{name}.h5", "w") as file:
                data = file.create_dataset("entry/data/data", data=part, maxshape=(None, 16, 18), chunks=(1, 16, 18))
                data.attrs.update(image_nr_low=first + 1, image_nr_high=first + len(part))
            master[f"entry/data/{name}"] = h5py.ExternalLink(f"run_{name}.h5", "/entry/data/data")
        master.create_group(f"{DETECTOR}/detectorSpecific").update(
            pixel_mask=mask, countrate_correction_count_cutoff=np.uint32(12440)
        )


def test_a_dectris_master_file_is_read_whole(ferry):
    frames, mask = run_of(5, "u4"), np.zeros((16, 18), "u4")
    frames[:, 5, 5:9], mask[5, 5:9] = 900, 8
    frames[2, 8, 8] = 12441
    master_file(ferry, frames, mask)
    check_sifted(ferry, frames, (mask == 0) & (frames <= 12440))


@pytest.mark.parametrize("number", [1, 2, 3])
@pytest.mark.parametrize("job", ["reduce", "find-hits"])
def test_a_master_files_missing_frames_are_an_error(ferry, job, number):
    master_file(ferry, run_of(6, "u4"), np.zeros((16, 18), "u4"))
    path = ferry.folder / f"run_data_{number:06}.h5"
    with h5py.File(path, "r+") as file:
        file["entry/data/data"].resize(1, axis=0)
    assert f"{path.name}' is complete" in sift(ferry, job, status=2).stderr
    path.unlink()
    assert f"{path.name}', which is missing" in sift(ferry, job, status=2).stderr
