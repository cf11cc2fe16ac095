import numpy as np
import pytest
from support import run_json


@pytest.fixture
def compare(tmp_path):
    """Compares two things, each an array, a dict of arrays, a path or (extension, contents)."""

    def save(name, thing):
        if isinstance(thing, tuple):
            extension, contents = thing
            path = tmp_path / f"{name}.{extension}"
            path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        elif isinstance(thing, dict):
            np.savez(path := tmp_path / f"{name}.npz", **thing)
        elif isinstance(thing, np.ndarray | np.generic):
            np.save(path := tmp_path / f"{name}.npy", thing)
        else:
            path = thing
        return path

    def compare(reference, candidate, *flags, **options):
        paths = save("reference", reference), save("candidate", candidate)
        return run_json("compare", *paths, *flags, **options)

    return compare
