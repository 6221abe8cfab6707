"""What is slow to build is built once in a run, by the first of pytest's workers that needs it."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

_own = TemporaryDirectory(prefix="gentian-tests-")
_ROOT = Path(os.environ.setdefault("SHARED_TEST_FOLDER", _own.name))  # the workers inherit it


def built_once(build):
    """The folder that `build` has filled. Copy what is in it, and change nothing there."""
    folder = _ROOT / build.__name__
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with TemporaryDirectory(dir=_ROOT) as draft:  # so that a build which fails leaves nothing
                build(Path(draft))
                Path(draft).rename(folder)
    return folder
