"""Other products' publishing protocols, each a thin translation into our event.

They take their credentials and word their errors in their own ways, so the gate hands their
requests over before its own check, and FastAPI never sees them.
"""
