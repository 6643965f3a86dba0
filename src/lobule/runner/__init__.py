"""Working through slides: the one place that knows of workers, resuming, faults and Dask.

To add a command, start at `command`. `commands` runs one into an output folder. `pool` runs any
function of a slide, and keeps nothing.
"""
