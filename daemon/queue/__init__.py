"""The queues: a delivery's lifecycle, eligibility, admission, dispatch and dead letters."""
