"""Problems as arrays in a file, for algorithms that live in another language."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beambench.common.errors import BeambenchError
from beambench.common.files import write_atomically
from beambench.jobs.job import Job


def matlab_order(array: NDArray[Any], matrices: bool) -> NDArray[Any]:
    """H[e] becomes H(:,:,e): the axes in reverse, but for those of a matrix."""
    return (array.swapaxes(-2, -1) if matrices else array).T


def check_target(path: Path) -> None:
    if path.suffix.lower() not in (".mat", ".npz"):
        raise BeambenchError(f"Cannot write {path}. End its name in .mat or .npz.")
    if path.exists():
        raise BeambenchError(f"{path} exists already. Delete it, or choose another name.")


def export(job: Job, path: Path, **texts: str) -> dict[str, NDArray[Any]]:
    """Write the board's problems as an algorithm meets them, beside the texts, and return the arrays."""
    check_target(path)
    matlab, content = path.suffix.lower() == ".mat", io.BytesIO()
    with job.running():
        arrays = job.task.export(job.evaluator, matlab)
    if matlab:
        from scipy.io import savemat

        arrays = {name: matlab_order(array, name.startswith("H")) for name, array in arrays.items()}
        savemat(content, arrays | texts)
    else:
        np.savez(content, **texts, **arrays)  # type: ignore[arg-type]
    write_atomically(path, content.getvalue())
    return arrays
