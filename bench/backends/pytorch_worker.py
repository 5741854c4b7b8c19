"""The worker of pytorch.c: dequantizes, then multiplies, by PyTorch's fastest method."""

import itertools
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

BLOCK = 32
NATIVE_TYPES = {
    "f32": torch.float32,
    "bf16": torch.bfloat16,
    "f16": torch.float16,
    "e4m3": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
}
COMPUTE_TYPES = (torch.float32, torch.bfloat16)
INTEGERS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


@dataclass(frozen=True)
class Matrix:
    element: str
    rows: int
    depth: int
    table: torch.Tensor  # The values that each byte stands for.
    elements: torch.Tensor
    scales: torch.Tensor


Decoder = Callable[[Matrix, torch.dtype], torch.Tensor]


def cast(matrix: Matrix, dtype: torch.dtype) -> torch.Tensor:
    return matrix.elements.view(NATIVE_TYPES[matrix.element]).to(dtype)


def look_up(matrix: Matrix, dtype: torch.dtype) -> torch.Tensor:
    per_byte = matrix.rows * matrix.depth // matrix.elements.numel()
    # One integer for each byte's values makes the gather a plain one.
    table = matrix.table[:, :per_byte].to(dtype).flatten().view(INTEGERS[per_byte * dtype.itemsize])
    codes = matrix.elements.view(matrix.rows, -1).long()
    return torch.gather(table.expand(matrix.rows, -1), 1, codes).view(dtype)


def dequantize(matrix: Matrix, dtype: torch.dtype, decode: Decoder) -> torch.Tensor:
    values = decode(matrix, dtype)
    if matrix.scales.numel():
        scales = matrix.scales.view(torch.float8_e8m0fnu).to(dtype)
        values.view(-1, BLOCK).mul_(scales.view(-1, 1))
    return values.view(matrix.rows, matrix.depth)


def measure_min_seconds(function: Callable[..., torch.Tensor], *arguments: object) -> float:
    times = []
    for _ in range(2):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def choose_decoder(matrix: Matrix, dtype: torch.dtype) -> Decoder:
    if matrix.element not in NATIVE_TYPES:
        return look_up
    if not matrix.scales.numel():
        return cast
    decoders: list[Decoder] = [cast, look_up]
    return min(decoders, key=lambda decode: measure_min_seconds(decode, matrix, dtype))


@dataclass(frozen=True)
class Method:
    dtype: torch.dtype
    decode_activations: Decoder
    decode_weights: Decoder

    def __call__(self, activations: Matrix, weights: Matrix) -> torch.Tensor:
        return torch.nn.functional.linear(
            dequantize(activations, self.dtype, self.decode_activations),
            dequantize(weights, self.dtype, self.decode_weights),
        )


def choose_method(activations: Matrix, weights: Matrix) -> Method:
    methods = [
        Method(dtype, choose_decoder(activations, dtype), choose_decoder(weights, dtype))
        for dtype in COMPUTE_TYPES
    ]
    return min(methods, key=lambda method: measure_min_seconds(method, activations, weights))


def read_bytes(count: int) -> torch.Tensor:
    data = torch.empty(count, dtype=torch.uint8)
    data.numpy()[:] = memoryview(sys.stdin.buffer.read(count))
    return data


def read_matrix() -> Matrix:
    element, *sizes = sys.stdin.buffer.readline().decode().split(",")
    rows, depth, element_bytes, scale_bytes = map(int, sizes)
    table = read_bytes(256 * 2 * 4).view(torch.float32).view(256, 2)
    return Matrix(element, rows, depth, table, read_bytes(element_bytes), read_bytes(scale_bytes))


def send_reply(line: str, data: bytes = b"") -> None:
    sys.stdout.buffer.write(line.encode() + b"\n" + data)
    sys.stdout.buffer.flush()


def main() -> None:
    while line := sys.stdin.buffer.readline():
        request, number = line.split()
        if request == b"open":
            weights = read_matrix()
            copies = itertools.cycle(
                [
                    replace(
                        weights, elements=weights.elements.clone(), scales=weights.scales.clone()
                    )
                    for _ in range(int(number))
                ]
            )
            send_reply("ready")
        elif request == b"prepare":
            torch.set_num_threads(int(number))
            activations = read_matrix()
            method = choose_method(activations, weights)
            send_reply(f"{method.decode_weights.__name__} to {method.dtype} ({torch.__version__})")
        else:
            cold = next(copies)
            start = time.perf_counter()
            result = method(activations, cold)
            send_reply(str(time.perf_counter() - start), result.float().numpy().tobytes())


if __name__ == "__main__":
    with torch.inference_mode():
        main()
