"""A laboratory's reports checked against its slides, case by case. Start at `auditing.py`."""
