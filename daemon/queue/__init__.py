"""The queues: admission, dispatch, retries, rate limits and dead letters."""
