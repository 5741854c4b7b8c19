"""The sweep's shapes, formats and layouts."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from suites.sweep_workloads import (
    MAIN_PAIRS,
    OTHER_PAIRS,
    Workload,
    make_blas,
    make_compiled_matmul,
    make_dequantize,
    make_direct_matmul,
    make_group_matmul,
    make_matmul,
    make_pack,
    make_quantize,
    make_routing,
)


class Case(NamedTuple):
    name: str
    make_workload: Callable[[], Workload]


def make_case(interface: str, op: Callable[..., Workload], *arguments: Any) -> Case:
    words = [":".join(a) if isinstance(a, tuple) else str(a) for a in arguments]
    leading = [interface] if interface in ("mlir", "library") else []
    name = " ".join([interface, op.__name__.removeprefix("make_"), *words])
    return Case(name, functools.partial(op, *leading, *arguments))


def list_matmul_cases(vary_sizes: Callable[..., list[int]]) -> Iterator[Case]:
    for pair in MAIN_PAIRS:
        for m in (1, 3, 23, 211):
            yield make_case(
                "python", make_matmul, pair, m, *vary_sizes(6000 if m < 99 else 1500, 3000)
            )
    for pair in [("f32", "f32"), ("bf16", "bf16"), ("bf16", "mxfp4"), ("int8", "mxfp4")]:
        shapes = [(3, 5, 8), (1000, 1000, 1000), (509, 1021, 1018), (512, 4096, 1024)]
        shapes += [(2003, 1000, 96), (4001, 8, 2000), (4001, 40, 2000), (2003, 72, 2000)]
        shapes += [(1, 100003, 200), (61, 64, 50000)]
        for shape in shapes:
            yield make_case("python", make_matmul, pair, *shape)
        for variant in ("bf16", "f16", "accumulate"):
            yield make_case("python", make_matmul, pair, 701, *vary_sizes(2000, 400), variant)
        for variant in ("nk", "kn"):
            for m in (1, 97):
                yield make_case("python", make_matmul, pair, m, *vary_sizes(4000, 3000), variant)
            yield make_case("python", make_matmul, pair, 1, 4096, 4096, variant)
    yield make_case("python", make_matmul, ("int8", "mxfp4"), 5003, *vary_sizes(5000, 4000))
    yield make_case("python", make_matmul, ("bf16", "mxfp4"), 1, *vary_sizes(40000, 4000))
    for pair in [("bf16", "bf16"), ("bf16", "mxfp4"), ("int8", "mxfp4")]:
        for experts, m, n in [(1, 301, 900), (7, 301, 900), (61, 8, 1500), (512, 997, 150)]:
            yield make_case("python", make_group_matmul, pair, experts, m, *vary_sizes(n, 900))
        yield make_case("python", make_group_matmul, pair, 512, 16001, *vary_sizes(150, 500))
    for interface in ("mlir", "library"):
        for format, m, variant in [
            ("mxfp4", 1, "packed"),
            ("mxfp8", 97, "packed"),
            ("mxfp8", 1, "nk"),
        ]:
            yield make_case(
                interface, make_compiled_matmul, format, m, *vary_sizes(6000, 3000), variant
            )
    for type_ in ("f32", "f64"):
        for m, n, k in [(1, 3000, 2000), (13, 3000, 2000), (701, 700, 700), (4001, 10, 1000)]:
            for layout in ("nk", "kn"):
                yield make_case("blas", make_blas, type_, m, *vary_sizes(n, k), layout)


def list_less_common_cases(vary_sizes: Callable[..., list[int]]) -> Iterator[Case]:
    for pair in OTHER_PAIRS:
        for m in (1, 23, 211):
            yield make_case(
                "python", make_matmul, pair, m, *vary_sizes(6000 if m < 99 else 1500, 3000)
            )
    for pair in [("f32", "f32"), ("bf16", "mxfp8"), ("int8", "mxfp4"), ("mxfp4", "mxfp4")]:
        yield make_case("python", make_matmul, pair, 7, *vary_sizes(6000, 3000))
        yield make_case("python", make_matmul, pair, 2048, 128, 4096)
        for variant in ("km", "nm", "zeros"):
            yield make_case("python", make_matmul, pair, 701, *vary_sizes(700, 1000), variant)
        yield make_case("python", make_matmul, pair, 4001, *vary_sizes(200, 700), "nk")
        yield make_case("python", make_group_matmul, pair, 61, 3001, *vary_sizes(900, 900), 4)
    for pair in [("int8", "mxfp4"), ("mxfp4", "mxfp4"), ("mxfp8", "mxfp8")]:
        yield make_case("python", make_matmul, pair, 701, *vary_sizes(700, 1000), "quantize")
    yield make_case("python", make_matmul, ("bf16", "bf16"), 2003, 130, 1001)
    for interface in ("mlir", "library"):
        yield make_case(
            interface, make_compiled_matmul, "mxfp4", 4001, *vary_sizes(72, 2000), "packed"
        )
    for format in ("mxfp4", "mxfp8"):
        for m, variant in [(1, "packed"), (1, "nk"), (1, "kn"), (97, "packed")]:
            yield make_case("c", make_direct_matmul, format, m, *vary_sizes(6000, 3000), variant)


def list_cases(seed: int) -> Iterator[Case]:
    random = np.random.default_rng(seed)

    def vary_sizes(*sizes: int) -> list[int]:
        return [int(size * random.uniform(0.8, 1.25)) // 2 * 2 for size in sizes]

    yield from list_matmul_cases(vary_sizes)
    yield from list_less_common_cases(vary_sizes)
    for format in ("mxfp4", "mxfp6", "mxfp8", "mxint8", "int8"):
        yield make_case("python", make_quantize, "f32", format, 1009, 3000)
        yield make_case("python", make_quantize, "bf16", format, 1009, 3000)
        yield make_case("python", make_dequantize, format, 1009, 3000)
    yield make_case("python", make_quantize, "f32", "mxfp8", 30011, 96)
    for format in ("f32", "bf16", "mxfp8", "mxfp6", "mxfp4"):
        for layout in ("nk", "kn"):
            yield make_case("python", make_pack, format, 2003, 3000, layout)
    for op in ("route", "dispatch", "combine"):
        yield make_case("library", make_routing, op, 2003, 60, 4)
        yield make_case("mlir", make_routing, op, 4001, 512, 10)
