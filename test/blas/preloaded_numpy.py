"""Checks NumPy's @ with libsennit_blas preloaded, and that the matmuls reach it."""

import itertools
import os
import subprocess
import sys

import numpy as np

TYPES = [np.float32, np.float64, np.complex64, np.complex128]
rng = np.random.default_rng(1)


def make_matrix(rows, columns, dtype, order):
    values = rng.integers(-9, 10, (2, rows + 3, columns + 3))
    padded = values[0] + 1j * values[1] if np.issubdtype(dtype, np.complexfloating) else values[0]
    return padded.astype(dtype, order=order)[:rows, :columns]


for dtype, (m, n, k), orders in itertools.product(
    TYPES, [(2, 3, 4), (65, 33, 17), (150, 260, 530), (20, 9, 5000)], ["CC", "CF", "FC", "FF"]
):
    a, b = make_matrix(m, k, dtype, orders[0]), make_matrix(k, n, dtype, orders[1])
    with np.errstate(all="raise"):
        actual = a @ b
    # Without `optimize`, einsum uses no BLAS.
    np.testing.assert_array_equal(actual[::7], np.einsum("ik,kj->ij", a[::7], b))

# An invalid setting has no effect until a matmul reaches the library.
for dtype in TYPES:
    code = f"import numpy as n; a = n.ones((3, 3), n.{dtype.__name__}); print(1); a @ a.copy()"
    process = subprocess.run(
        [sys.executable, "-uc", code],
        env=os.environ | {"SENNIT_ISA": "abacus"},
        capture_output=True,
        text=True,
    )
    assert process.returncode and process.stdout == "1\n", process
    assert "libsennit_blas: this CPU has no instruction set 'abacus'" in process.stderr, process
