"""kubectl gentian: an HTTP client with no rule of its own. Slow imports wait until a command needs them."""
