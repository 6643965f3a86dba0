"""The file names that slides go by, and the way out for those that cannot be read."""

_BIO_FORMATS = "convert it to OME-TIFF with QuPath or Bio-Formats' `bfconvert`"
_EXPORT = "export it as SVS or pyramidal TIFF from the scanner's software"
HEIF = "A HEIF or AVIF picture cannot be read; save it as PNG or JPEG."
ARCHIVE = "The file is an archive, which may hold slides; unpack it."
MIRAX_DATA = "This is the data of a MIRAX slide without its .mrxs file; put that beside the folder."

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
UNREADABLE_SIGNATURES = {
    rb"....ftyp(hei[cx]|hevc|m[is]f1|avif)": HEIF,
    rb"PK\x03\x04|7z\xbc\xaf|Rar!|\x1f\x8b": ARCHIVE,
}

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
    ".ets": f"This is part of an Olympus VSI slide; find its .vsi file, and {_BIO_FORMATS}.",
    ".ndpis": "An NDPIS file only lists the channels of a fluorescence scan; give an H&E .ndpi.",
    **dict.fromkeys((".heic", ".heif", ".hif", ".avif"), HEIF),
    **dict.fromkeys((".zip", ".7z", ".rar", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst"), ARCHIVE),
    **dict.fromkeys(
        (".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".jxl", ".jxr", ".psd"),
        "This kind of picture cannot be read; save it as PNG, JPEG or TIFF.",
    ),
    **{
        suffix: f"The {suffix[1:].upper()} format cannot be read; {_EXPORT}."
        for suffix in (".sdpc", ".mds", ".mdsx", ".tmap", ".zyp", ".ibl", ".tron", ".rts", ".szi")
    },
}

CONVERTERS = {"zeiss": _BIO_FORMATS, "mirax": _EXPORT, "leica": _BIO_FORMATS}

DRAWING = "Synthetic slide drawn by lobule demo"  # its TIFF's description
