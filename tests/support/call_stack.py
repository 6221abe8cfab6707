"""Room for the deep calls of a request inside a test.

CPython keeps its frames in blocks of 16 KiB. It asks the kernel for a block at each call that does not fit, and
gives it back at the return. A loop at that depth is slow: https://github.com/python/cpython/issues/142183
"""

_FRAME_WORDS = 2**15  # 256 KiB, for which CPython takes a block of twice that


def make_room_for_calls(function):
    """Makes the function's frame so large that it gets a block of its own, with room for all that it calls."""
    function.__code__ = function.__code__.replace(co_stacksize=_FRAME_WORDS)
