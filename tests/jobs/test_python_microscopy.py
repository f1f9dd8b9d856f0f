"""OME-TIFF through the Python package."""

import numpy as np
import pytest
import tifffile
import xarray as xr

from package import ferry, in_own_folder  # noqa: F401


def test_a_series_is_opened_by_number_or_name_and_saved_with_its_axes():
    x = np.arange(2 * 3 * 4 * 5, dtype="u2").reshape(2, 3, 4, 5)
    with tifffile.TiffWriter("a.ome.tif") as tiff:
        for name, values in [("left", x + 1), ("right", x)]:
            metadata = {"axes": "CZYX", "Name": name}
            tiff.write(values, photometric="minisblack", metadata=metadata)
    with pytest.raises(ferry.Error, match="'left'"):
        ferry.open("a.ome.tif")
    np.testing.assert_array_equal(ferry.open("a.ome.tif", "left"), x + 1)
    ferry.save("top.ome.tif", {"top": ferry.open("a.ome.tif", 1).max(1)[..., ::2]})
    with tifffile.TiffFile("top.ome.tif") as tiff:
        np.testing.assert_array_equal(tiff.asarray(), x.max(1)[..., ::2])
        assert tiff.series[0].axes == "CYX"


@pytest.mark.parametrize("file", ["out.ome.tif", "out.ome.tiff"])
def test_a_data_array_is_saved_with_its_channels_names(file):
    x = np.arange(2 * 4 * 5, dtype="u2").reshape(2, 4, 5)
    coords = {"c": ["DAPI", "GFP"], "y": np.arange(4) / 2, "z": 1.5}
    xr.DataArray(x, coords, ("c", "y", "x"), "image").to_netcdf("in.nc", encoding={"image": {"zlib": True}})
    ferry.save(file, ferry.open_dataset("in.nc").image)
    with tifffile.TiffFile(file) as tiff:
        np.testing.assert_array_equal(tiff.asarray(), x)
        assert tiff.series[0].axes == "CYX"
        channels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]["Channel"]
    assert [channel["Name"] for channel in channels] == coords["c"]
