"""The OpenAPI document. Routes import `declarations`; the rest is loaded when it is asked for."""
