"""Images, annotations, data sets, the synthetic generator and simulated sensors."""
