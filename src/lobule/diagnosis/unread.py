"""How much unread tissue is too much."""

# Almost every slide has a speck of ink or a fold; more than either of these could hide a cancer.
UNREAD_MM2, UNREAD_SHARE = 0.25, 0.05


def could_hide_cancer(unread_mm2: float, read_mm2: float, damaged_mm2: float) -> bool:
    """Whether what went unread could hide a cancer. Any damage to the file could."""
    allowed = min(UNREAD_MM2, UNREAD_SHARE * (unread_mm2 + read_mm2))
    return bool(unread_mm2 > allowed or damaged_mm2)
