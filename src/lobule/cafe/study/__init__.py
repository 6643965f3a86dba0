"""Comparing the models on a table, and repeating the paper."""
