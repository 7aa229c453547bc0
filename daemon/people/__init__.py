"""Recipients and their profiles: saving, checking and erasing them."""
