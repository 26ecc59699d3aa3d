"""What every package shares: errors, the console, whole-file writes, and the records of pores and samples."""
