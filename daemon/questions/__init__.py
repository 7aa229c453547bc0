"""Answering questions, waiting for answers, and showing them in every copy."""
