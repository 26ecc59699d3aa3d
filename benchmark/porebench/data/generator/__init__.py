"""Generated fingerprints with exact ground truth: `looks` says what kind, and `prints` makes one."""
