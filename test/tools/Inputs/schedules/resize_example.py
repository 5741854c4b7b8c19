"""resize_example.py MODEL M N K [dynamic]: writes a resized example and expected results."""

import re
import sys
from pathlib import Path

import numpy as np

row_count, column_count, k = map(int, sys.argv[2:5])
m = "?" if sys.argv[5:] else row_count
text = Path(sys.argv[1]).read_text()
text = text.replace("128x128xi32", f"{m}x{column_count}xi32")
text = text.replace("8x32x16x4", f"{-(-column_count // 16)}x{-(-k // 4)}x16x4")
text = re.sub(r"(%x: |%w : )tensor<128x128", rf"\1tensor<{m}x{k}", text)
text = text.replace("128x128xi8", f"{column_count}x{k}xi8")
if m == "?":
    size = f"%c0 = arith.constant 0 : index\n%m = tensor.dim %x, %c0 : tensor<?x{k}xi8>\n"
    text = text.replace("%empty = tensor.empty()", size + "%empty = tensor.empty(%m)")
Path("model.mlir").write_text(text)

rng = np.random.default_rng(row_count)
cases = {
    "random": (
        rng.integers(0, 256, (row_count, k)),
        rng.integers(-128, 128, (column_count, k)),
    ),
    "extreme": (np.full((row_count, k), 255), np.full((column_count, k), -128)),
}
for name, (x, w) in cases.items():
    # Padding holds no zeros, so that multiplying it changes the result.
    padded = np.pad(w, ((0, -column_count % 16), (0, -k % 4)), constant_values=77)
    packed = padded.reshape(len(padded) // 16, 16, -1, 4).transpose(0, 2, 1, 3)
    np.save(f"{name}-x.npy", x.astype(np.uint8))
    np.save(f"{name}-w.npy", packed.astype(np.int8, order="C"))
    np.save(f"{name}-y.npy", (x @ w.T).astype(np.int32))
