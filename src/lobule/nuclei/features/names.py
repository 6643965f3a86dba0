"""The published table's column names, in its order, and what they mean."""

SHAPE = {
    "Area": "area (µm²)",
    "Perim.": "perimeter (µm)",
    "Width": "width (µm)",
    "Height": "height (µm)",
    "Major": "long axis (µm)",
    "Minor": "short axis (µm)",
    "Circ.": "circularity",
    "Feret": "greatest diameter (µm)",
    "AR": "elongation",
    "Round": "roundness",
    "Solidity": "solidity",
    "eqSphPeri": "perimeter of a circle of equal area (µm)",
}
INTENSITY = ("mean", "median", "variance", "kurtosis", "skewness")
# The table's haematoxylin intensities came from ImageJ, under its names and with no suffix.
HAEMATOXYLIN_INTENSITY = {
    "Mean": "mean",
    "StdDev": "standard deviation",
    "Median": "median",
    "Skew": "skewness",
    "Kurt": "kurtosis",
}
CO_OCCURRENCE = {
    "correlation": "correlation of neighbouring pixels",
    "clusterShade": "cluster shade",
    "clusterProm": "cluster prominence",
    "energy": "texture uniformity",
    "entropy": "texture entropy",
    "haraCorr": "Haralick correlation",
    "inertia": "local contrast",
    "IDM": "local smoothness",
}
RUN_LENGTH = {
    "SRE": "short-run emphasis",
    "LRE": "long-run emphasis",
    "GLN": "grey-level non-uniformity",
    "RLN": "run-length non-uniformity",
    "LGLRE": "low grey-level run emphasis",
    "HGLRE": "high grey-level run emphasis",
    "SRLGLE": "short, low grey-level run emphasis",
    "SRHGLE": "short, high grey-level run emphasis",
    "LRLGLE": "long, low grey-level run emphasis",
    "LRHGLE": "long, high grey-level run emphasis",
}
CHANNELS = {
    "R": "red",
    "G": "green",
    "B": "blue",
    "HSV": "brightness",
    "Lab": "lightness",
    "Luv": "lightness",
    "HE": "haematoxylin",
    "BR": "blue ratio",
}


def _groups() -> list[dict[str, str]]:
    """The table gives each group's means, and then its SDs."""
    groups = [SHAPE]
    for suffix, channel in CHANNELS.items():
        intensity = {f"{name}_{suffix}": name for name in INTENSITY}
        texture = {f"{name}_{suffix}": text for name, text in (CO_OCCURRENCE | RUN_LENGTH).items()}
        for group in (HAEMATOXYLIN_INTENSITY if suffix == "HE" else intensity, texture):
            groups.append({name: f"{text} in {channel}" for name, text in group.items()})
    return groups


_MEANINGS = {name: text for group in _groups() for name, text in group.items()}
MEASURES = tuple(_MEANINGS)
FEATURES = tuple(
    f"{statistic}_{name}" for group in _groups() for statistic in ("Mean", "SD") for name in group
)


def describe(feature: str) -> str:
    """A feature in words, such as "Variation between nuclei: area (µm²)"."""
    statistic, measure = feature.split("_", 1)
    over = "Average nucleus" if statistic == "Mean" else "Variation between nuclei"
    return f"{over}: {_MEANINGS[measure]}"
