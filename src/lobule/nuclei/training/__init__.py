"""Trains the network that finds nuclei: `python -m lobule.nuclei.training --help`."""
