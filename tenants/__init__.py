"""Who runs under what."""
