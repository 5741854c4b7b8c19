"""The shapes and formats of the comparison, and the baselines' kernels for each."""

from dataclasses import dataclass

F32 = ("f32p2vlx1_f32p2vlx1biasf32_sme2_mopa", "f32p4vsx1_f32p4vsx1bf32_8vsx8vs_sme2_mopa")
BF16 = ("bf16p2vlx2_bf16p2vlx2_2vlx2vl_sme2_mopa",)
INT8 = ("u8p4vsx4_u8p4vsx4_i32_i32_8vsx8vs_sme2_mopa",)
INT8_BY_INT4 = ("qsi8d32p1vlx4_qsi4c32p4vlx4_1vlx4vl_sme2_mopa",)
INT8_ROWS_BY_INT4 = ("qai8dxp1vlx4_qsi4c32p4vlx4_1vlx4vl_sme2_mopa",)
F16_BY_INT4 = ("f16p1vlx2_qsi4c32p4vlx2_1vlx4vl_sme2_mopa",)
SME2_BLOCK_GEMV = (
    "qsi8d32p1x4_qsi4c32p4vlx4_1x4vl_sme2_sdot",
    "qai8dxp1x4_qsi4c32p4vlx4_1x4vl_sme2_dot",
)
OTHER_GEMV = (
    "qai8dxp1x4_qsi4cxp4vlx4_1x4vl_sme2_sdot",
    "qsi8d32p1x4_qsi4c32p4x4_1x4_neon_dotprod",
)

# Eight experts, with about the 32 rows each that 512 tokens give those of Qwen3-30B-A3B.
RAGGED = (29, 61, 12, 37, 0, 45, 22, 50)


@dataclass(frozen=True)
class Case:
    """Sennit's activations arrive as f32, like a baseline's, unless of the weights' type."""

    activations: str
    weights: str
    rows: tuple[int, ...]
    columns: int
    depth: int
    baselines: tuple[str, ...] = ()  # The fastest of these is the baseline.
    others: tuple[str, ...] = ()  # Shown beside it.
    cache: str = "once"  # A mode of the driver.


def make_square_case(kind: str, baselines: tuple[str, ...], others: tuple[str, ...] = ()) -> Case:
    return Case(kind, kind, (256,), 256, 256, baselines, others, "warm")


def make_large_case(kind: str, baselines: tuple[str, ...], others: tuple[str, ...] = ()) -> Case:
    """The weights exceed the cache."""
    blocked = tuple(f"{baseline}/blocked" for baseline in baselines[-1:])
    return Case(kind, kind, (1024,), 6144, 4096, baselines, blocked + others)


def make_prefill_case(activations: str, baselines: tuple[str, ...]) -> Case:
    return Case(activations, "mxfp4", (256,), 2880, 2880, baselines, cache="cold")


def make_moe_case(activations: str, baselines: tuple[str, ...]) -> Case:
    return Case(activations, "mxfp4", RAGGED, 1536, 2048, baselines, cache="cold")


def make_gemv_case(activations: str, baselines: tuple[str, ...]) -> Case:
    return Case(activations, "mxfp4", (1,), 2880, 2880, baselines, cache="cold")


CASES = {
    "f32": make_square_case("f32", F32, ("openblas",)),
    "bf16": make_square_case("bf16", BF16),
    "int8": make_square_case("int8", INT8),
    "f32_large": make_large_case("f32", F32),
    "bf16_large": make_large_case("bf16", BF16),
    "int8_large": make_large_case("int8", INT8),
    "mxfp8_large": make_large_case("mxfp8", ()),
    "mxfp4_large": make_large_case("mxfp4", ()),
    "f32_prefill": Case("f32", "f32", (128,), 2880, 2880, F32, ("openblas",), "cold"),
    "mxfp4_prefill": make_prefill_case("int8-blocks", INT8_BY_INT4),
    "mxfp4_prefill_rows": make_prefill_case("int8-rows", INT8_ROWS_BY_INT4),
    "mxfp4_prefill_bf16": make_prefill_case("bf16", F16_BY_INT4),
    "mxfp4_moe": make_moe_case("int8-blocks", INT8_BY_INT4),
    "mxfp4_moe_rows": make_moe_case("int8-rows", INT8_ROWS_BY_INT4),
    "mxfp4_moe_bf16": make_moe_case("bf16", F16_BY_INT4),
    "mxfp8_moe_bf16": Case("bf16", "mxfp8", RAGGED, 1536, 2048, cache="cold"),
    "mxfp4_gemv": make_gemv_case("int8-blocks", SME2_BLOCK_GEMV + OTHER_GEMV),
    "mxfp4_gemv_bf16": make_gemv_case("bf16", SME2_BLOCK_GEMV + OTHER_GEMV),
}
