"""The writer: every change is decided on git's head and the live cluster, never on the mirror."""
