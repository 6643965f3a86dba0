"""Results as DICOM objects, for a hospital's archive and viewer. Start at `exporting.py`."""
