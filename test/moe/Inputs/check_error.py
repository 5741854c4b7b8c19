"""usage: check_error.py RESULT.npy EXACT.npy MIN MAX, which bound the relative L2 error."""

import sys

import numpy as np

result, exact = np.load(sys.argv[1]), np.load(sys.argv[2])
error = np.linalg.norm(result - exact) / np.linalg.norm(exact)
assert float(sys.argv[3]) < error < float(sys.argv[4]), error
