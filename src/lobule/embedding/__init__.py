"""Patch embeddings for CLAM, TRIDENT and STAMP. Start at `command.py`."""
