"""The detector contract, the base of ridge filters, and the registry that finds methods."""
