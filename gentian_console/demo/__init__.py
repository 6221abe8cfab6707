"""The sample cluster and its data."""
