"""Other products' publishing protocols, each a thin translation into our event.

They take their credentials and format their errors in their own ways, so the middleware
dispatches to them before its own check, and FastAPI never sees them.
"""
