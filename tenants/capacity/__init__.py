"""The pool, workloads that cannot start, and advice."""
