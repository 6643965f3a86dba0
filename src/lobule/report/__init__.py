"""The files that `diagnose` leaves for one slide, and reading them back."""

from lobule.report.outputs import write_outputs, write_undiagnosed
from lobule.report.stored import read_heatmap, read_result, result_folder, result_folders

__all__ = [
    "read_heatmap",
    "read_result",
    "result_folder",
    "result_folders",
    "write_outputs",
    "write_undiagnosed",
]
