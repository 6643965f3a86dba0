"""The file names that slides go by, and the way out for those that cannot be read."""

_BIO_FORMATS = "convert it to OME-TIFF with QuPath or Bio-Formats' `bfconvert`"
_EXPORT = "export it as SVS or pyramidal TIFF from the scanner's software"

# fmt: off
READABLE = {
    ".svs", ".ndpi", ".vms", ".vmu", ".mrxs", ".scn", ".bif", ".svslide", ".czi", ".avs",
    ".dcm", ".dicom", ".kfb", ".tif", ".tiff", ".btf", ".tf2", ".tf8", ".ptif", ".qptiff",
    ".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".webp", ".jp2", ".j2k", ".gif", ".ppm",
}
# fmt: on

UNREADABLE = {
    ".vsi": f"An Olympus VSI file is only a preview of pixels that lie elsewhere; {_BIO_FORMATS}.",
    ".isyntax": "Philips iSyntax cannot be read; convert it with `isyntax2raw` and `raw2ometiff`.",
    ".i2syntax": f"Philips i2Syntax cannot be read; {_EXPORT}.",
    ".nd2": f"Nikon ND2 cannot be read; {_BIO_FORMATS}.",
    ".lif": f"Leica LIF cannot be read; {_BIO_FORMATS}.",
    ".zvi": f"Zeiss ZVI cannot be read; {_BIO_FORMATS}.",
    ".oir": f"Olympus OIR cannot be read; {_BIO_FORMATS}.",
    ".zarr": "OME-Zarr cannot be read; convert it to OME-TIFF with `raw2ometiff` or QuPath.",
    ".heic": "HEIC cannot be read; save the picture as PNG or JPEG.",
    **{
        suffix: f"The {suffix[1:].upper()} format cannot be read; {_EXPORT}."
        for suffix in (".sdpc", ".mds", ".mdsx", ".tmap", ".zyp", ".ibl", ".tron", ".rts", ".szi")
    },
}

CONVERTERS = {"zeiss": _BIO_FORMATS, "mirax": _EXPORT, "leica": _BIO_FORMATS}
