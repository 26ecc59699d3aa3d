"""The public functions that join the other packages."""
