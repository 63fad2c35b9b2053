"""The `sheaf` command of a pip install. Its code, and the kernels, are in the extension."""

import importlib.util
import os
import signal
import sys


def main() -> int:
    # Python's handler would wait for the command to end.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The package's __init__ is not run: NumPy would add its start and its threads to each command.
    package = importlib.util.find_spec("sheaf")
    assert package
    sys.modules["sheaf"] = importlib.util.module_from_spec(package)
    from sheaf import _core, _libraries

    _libraries.find_laszip()
    return _core.run_command([os.fsencode(word) for word in sys.argv])


if __name__ == "__main__":
    sys.exit(main())
