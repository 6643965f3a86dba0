"""Small files in scanners' formats, written from the public notes on each. No scanner made them."""

import io
import itertools
import struct
from pathlib import Path

import numpy as np
import tifffile
from builders.slides import shrink
from PIL import Image

TILE = 128
TILED = {"tile": (TILE, TILE), "compression": "zlib", "photometric": "rgb", "metadata": None}


def jpeg(pixels):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=95, subsampling=0)
    return buffer.getvalue()


def tiles(pixels):
    for y, x in itertools.product(range(0, len(pixels), TILE), range(0, pixels.shape[1], TILE)):
        yield x, y, pixels[y : y + TILE, x : x + TILE]


def padded(pixels):
    height, width = pixels.shape[:2]
    return np.pad(pixels, ((0, -height % TILE), (0, -width % TILE), (0, 0)), constant_values=255)


def write_philips(path, pixels, mpp=1.0, steps=(1, 2, 4, 8), **options):
    """Each level is padded to whole tiles, and only the XML has the scale."""

    def spacing(step):
        mm = f"&quot;{mpp * step / 1000}&quot;"
        return f'<Attribute Name="DICOM_PIXEL_SPACING" PMSVR="IDoubleArray">{mm} {mm}</Attribute>'

    levels = "".join(
        f'<DataObject ObjectType="PixelDataRepresentation">{spacing(step)}</DataObject>'
        for step in steps
    )
    xml = (
        '<?xml version="1.0" encoding="UTF-8" ?><DataObject ObjectType="DPUfsImport">'
        '<Attribute Name="PIM_DP_SCANNED_IMAGES" PMSVR="IDataObjectArray"><Array>'
        '<DataObject ObjectType="DPScannedImage">'
        f'<Attribute Name="PIM_DP_IMAGE_TYPE" PMSVR="IString">WSI</Attribute>{spacing(1)}'
        '<Attribute Name="PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE" PMSVR="IDataObjectArray">'
        f"<Array>{levels}</Array></Attribute></DataObject></Array></Attribute></DataObject>"
    )
    with tifffile.TiffWriter(path) as tiff:
        for step in steps:
            tiff.write(
                padded(shrink(pixels, step)),
                description=xml if step == 1 else None,
                software="Philips DP v1.0",
                subfiletype=int(step > 1),
                **TILED | options,
            )
    return path


def write_ventana(path, pixels, label, mpp=1.0, **options):
    """The first page is a photograph of the slide with its label."""
    xmp = f'<iScan Magnification="20" ScanRes="{mpp}"/>'.encode()
    tags = [(700, "B", len(xmp), xmp, True)]
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(label, description="Label Image", extratags=tags, **TILED)
        tiff.write(shrink(pixels, 8), description="Thumbnail", metadata=None)
        for level in range(2):
            description = f"level={level} mag={20 >> level} quality=95"
            tiff.write(shrink(pixels, 2**level), description=description, **TILED | options)
    return path


def write_leica(path, pixels, origin, canvas):
    """A scanned region at 1 µm/px somewhere on a larger slide, the rest of which is transparent."""
    (height, width), (x, y) = pixels.shape[:2], origin
    xml = f"""<?xml version="1.0"?>
    <scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
    <collection sizeX="{canvas[0] * 1000}" sizeY="{canvas[1] * 1000}"><image>
    <pixels sizeX="{width}" sizeY="{height}">
    <dimension sizeX="{width}" sizeY="{height}" r="0" ifd="0"/></pixels>
    <view sizeX="{width * 1000}" sizeY="{height * 1000}" offsetX="{x * 1000}" offsetY="{y * 1000}"/>
    <scanSettings><objectiveSettings><objective>10</objective></objectiveSettings>
    <illuminationSettings><illuminationSource>brightfield</illuminationSource>
    </illuminationSettings></scanSettings></image></collection></scn>"""
    scale = {"resolution": (1e4, 1e4), "resolutionunit": "centimeter"}
    tifffile.imwrite(path, pixels, description=xml, **scale, **TILED)
    return path


def write_mirax(path, pixels, origin, canvas):
    """A JPEG thumbnail and a folder of tiles at 1 µm/px; `origin` and `canvas` are in tiles."""
    folder = path.with_suffix("")
    folder.mkdir(parents=True)
    path.write_bytes(jpeg(shrink(pixels, 2)))
    data, records = b"", []
    for x, y, tile in tiles(pixels):
        number = (origin[1] + y // TILE) * canvas[0] + origin[0] + x // TILE
        records.append(struct.pack("<4i", number, len(data), len(jpeg(tile)), 0))
        data += jpeg(tile)
    (folder / "Data0000.dat").write_bytes(data)
    name = "0" * 32
    at = len(f"01.02{name}")
    pointers = (at + 8, at + 8, at + 12, 0, at + 20, len(records), 0)
    index = f"01.02{name}".encode() + struct.pack("<7i", *pointers) + b"".join(records)
    (folder / "Index.dat").write_bytes(index)
    sections = {
        "GENERAL": f"SLIDE_VERSION=01.02 SLIDE_ID={name} IMAGENUMBER_X={canvas[0]} "
        f"IMAGENUMBER_Y={canvas[1]} OBJECTIVE_MAGNIFICATION=10 CameraImageDivisionsPerSide=1",
        "HIERARCHICAL": "HIER_COUNT=1 NONHIER_COUNT=0 INDEXFILE=Index.dat HIER_0_COUNT=1 "
        "HIER_0_NAME=Slide_zoom_level HIER_0_VAL_0_SECTION=LEVEL",
        "DATAFILE": "FILE_COUNT=1 FILE_0=Data0000.dat",
        "LEVEL": "IMAGE_CONCAT_FACTOR=0 OVERLAP_X=0 OVERLAP_Y=0 MICROMETER_PER_PIXEL_X=1 "
        f"MICROMETER_PER_PIXEL_Y=1 DIGITIZER_WIDTH={TILE} DIGITIZER_HEIGHT={TILE} "
        "IMAGE_FILL_COLOR_BGR=16777215 IMAGE_FORMAT=JPEG",
    }
    lines = [line for title, keys in sections.items() for line in (f"[{title}]", *keys.split())]
    text = "\r\n".join(lines).replace("Slide_zoom_level", "Slide zoom level")
    (folder / "Slidedat.ini").write_bytes(text.encode("utf-8-sig"))
    return path


def write_dicom(folder, pixels, names, mpp=1.0):
    """One series, with a file for each level; each is half the size of the one before."""
    from pydicom import uid
    from pydicom.dataset import Dataset, FileMetaDataset

    Path(folder).mkdir(parents=True, exist_ok=True)
    series = uid.generate_uid()
    for level, name in enumerate(names):
        image = shrink(pixels, 2**level)
        frames = [tile for _, _, tile in tiles(padded(image))]
        measures, shared, file = Dataset(), Dataset(), Dataset()
        measures.PixelSpacing = [mpp * 2**level / 1000] * 2
        shared.PixelMeasuresSequence = [measures]
        file.file_meta = FileMetaDataset()
        file.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        file.update(
            {
                "ImageType": ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"],
                "SOPClassUID": uid.VLWholeSlideMicroscopyImageStorage,
                "SOPInstanceUID": uid.generate_uid(),
                "PatientName": "Test^Patient",
                "SeriesInstanceUID": series,
                "DimensionOrganizationType": "TILED_FULL",
                "SamplesPerPixel": 3,
                "PhotometricInterpretation": "RGB",
                "PlanarConfiguration": 0,
                "NumberOfFrames": len(frames),
                "Rows": TILE,
                "Columns": TILE,
                "BitsAllocated": 8,
                "BitsStored": 8,
                "HighBit": 7,
                "PixelRepresentation": 0,
                "TotalPixelMatrixColumns": image.shape[1],
                "TotalPixelMatrixRows": image.shape[0],
                "TotalPixelMatrixFocalPlanes": 1,
                "SharedFunctionalGroupsSequence": [shared],
                "PixelData": np.stack(frames).tobytes(),
            }
        )
        file.save_as(Path(folder, name), enforce_file_format=True)
    return [Path(folder, name) for name in names]


def write_kfb(path, pixels, mpp=1.0):
    data, index = b"", b""
    for step in (1, 2):
        for x, y, tile in tiles(shrink(pixels, step)):
            entry = (x, y, tile.shape[1], tile.shape[0], 20 / step, len(jpeg(tile)))
            index += struct.pack("<4x4If8xI28x", *entry)
            data += jpeg(tile)
    macro = b"\xf1\x02\xee\xee" + struct.pack("<4x2I4x2I20x", 0, 0, 0, 52) + b"\xff\x02\xee\xee"
    start = 96 + len(macro) + len(data)
    fields = (b"KFB", 1.6, len(index) // 64, *pixels.shape[:2], 20, b"JPEG")
    header = struct.pack("<4s4xf4I4s24x2Qf8xI", *fields, start + len(index), start, mpp, TILE)
    path.write_bytes(b"\xf1\x01\xee\xee" + header + b"\xff\x01\xee\xee" + macro + data + index)
    return path


def write_czi(path, scenes, compression=0):
    """Scenes at 1 µm/px, as {(x, y): pixels}. The pixels are stored raw, whatever is claimed."""

    def segment(name, body):
        return struct.pack("<16s2q", name, len(body), len(body)) + body

    data, entries = b"", b""
    start = 32 + 512
    for number, ((x, y), pixels) in enumerate(scenes.items()):
        height, width = pixels.shape[:2]
        axes = [(b"X", x, width), (b"Y", y, height), (b"C", 0, 1), (b"S", number, 1), (b"M", 0, 1)]
        kind = 3 if pixels.dtype == np.uint8 else 4  # Bgr24, Bgr48
        entry = struct.pack("<2siq2i6xi", b"DV", kind, start + len(data), 0, compression, len(axes))
        entry += b"".join(struct.pack("<4s2ifi", *axis, 0, axis[2]) for axis in axes)
        header = (struct.pack("<2iq", 0, 0, pixels.nbytes) + entry).ljust(256, b"\0")
        data += segment(b"ZISRAWSUBBLOCK", header + pixels[..., ::-1].tobytes())
        entries += entry
    width = max(x + pixels.shape[1] for (x, _), pixels in scenes.items())
    height = max(y + pixels.shape[0] for (_, y), pixels in scenes.items())
    scale = "".join(f'<Distance Id="{axis}"><Value>1e-6</Value></Distance>' for axis in "XY")
    xml = (
        f"<ImageDocument><Metadata><Information><Image><SizeX>{width}</SizeX>"
        f"<SizeY>{height}</SizeY><SizeS>{len(scenes)}</SizeS></Image></Information>"
        f"<Scaling><Items>{scale}</Items></Scaling></Metadata></ImageDocument>"
    ).encode()
    directory = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(scenes)) + entries)
    metadata = segment(b"ZISRAWMETADATA", struct.pack("<2i248x", len(xml), 0) + xml)
    places = itertools.accumulate([start + len(data), len(directory), len(metadata)])
    header = segment(b"ZISRAWFILE", struct.pack("<2i44x2q4xq432x", 1, 0, *places))
    path.write_bytes(header + data + directory + metadata + segment(b"ZISRAWATTDIR", bytes(256)))
    return path
