"""Files on their way into the store, their limits, and their deletion."""
