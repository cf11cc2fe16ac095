"""`python -m kassay`, and the `kassay` script that a wheel installs."""

import os
import signal
import sys

from ._native import KassayError, program


def main() -> None:
    """Becomes the kassay program, with this interpreter as the default for Python kernels."""
    os.environ.setdefault("KASSAY_PYTHON", sys.executable)
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(program(), ["kassay", *sys.argv[1:]])
    except (KassayError, OSError) as error:
        print(f"kassay: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
