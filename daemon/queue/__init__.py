"""The queues: a delivery's lifecycle, admission, dispatch, retries, rate limits and dead letters."""
