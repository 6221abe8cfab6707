"""The Django project. Imports nothing, so that the CLI starts fast."""
