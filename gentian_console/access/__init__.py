"""Who is asking, what they may do, and the decision log."""
