"""Runs on disk: their records, their files, and whether they still stand."""
