"""Diagnosing one slide or thousands into an output folder."""

from lobule.runs.demonstration import demo
from lobule.runs.diagnosing import diagnose, diagnose_all, diagnose_rows, stream_diagnoses

__all__ = ["demo", "diagnose", "diagnose_all", "diagnose_rows", "stream_diagnoses"]
