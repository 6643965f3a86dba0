"""Trains the network that finds nuclei: `python -m lobule.training.nuclei --help`."""
