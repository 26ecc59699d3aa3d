"""From a protocol to stored runs: splits, jobs, executors and the store."""
