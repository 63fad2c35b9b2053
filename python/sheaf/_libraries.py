"""Shows the C library where pip has put the libraries that it opens at run time."""

import functools
import os
import sys
from importlib.machinery import PathFinder

from . import _core


@functools.cache
def find_laszip() -> None:
    """The laszip package links LASzip into its extension, which exports LASzip's C interface."""
    package = PathFinder.find_spec("laszip")
    if package and package.submodule_search_locations:
        extension = PathFinder.find_spec("laszip_core", package.submodule_search_locations)
        if extension and extension.origin:
            _core.set_laszip(os.fsencode(os.path.abspath(extension.origin)))


@functools.cache
def load_nvrtc() -> None:
    """Once NVRTC is in the process, the loader finds it by its name alone."""
    import ctypes
    import glob

    for folder in sys.path:
        # The folder is cu13 from CUDA 13 on, and cuda_nvrtc before.
        for path in glob.glob("nvidia/*/lib/libnvrtc.so.*", root_dir=folder or "."):
            ctypes.CDLL(os.path.abspath(os.path.join(folder, path)))
