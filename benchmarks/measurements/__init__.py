"""One module for each workload that has a target."""
