"""Matching criteria, curves, operating points and intervals, as functions over arrays."""
