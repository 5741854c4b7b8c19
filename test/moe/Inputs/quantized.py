"""Random matrices in GGUF's block types and in the layouts of GPTQ, AWQ and compressed-tensors.

Each function returns the stored tensors and the f64 values that they represent.
"""

import ml_dtypes
import numpy as np

E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
IQ4 = np.array([-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113])

# The id, the values and bytes of a block, the offsets of its f16 scales, and a size for those.
BLOCK_TYPES = {
    "q4_1": (3, 32, 20, (0, 2), 1e-2),
    "q5_0": (6, 32, 22, (0,), 1e-2),
    "q5_1": (7, 32, 24, (0, 2), 5e-3),
    "q2_k": (10, 256, 84, (80, 82), 5e-3),
    "q3_k": (11, 256, 110, (108,), 2e-3),
    "q4_k": (12, 256, 144, (0, 2), 3e-4),
    "q5_k": (13, 256, 176, (0, 2), 2e-4),
    "q6_k": (14, 256, 210, (208,), 1e-4),
    "iq4_nl": (20, 32, 18, (0,), 1e-3),
    "iq4_xs": (23, 256, 136, (0,), 1e-4),
    "nvfp4": (40, 64, 36, (), 0),
}


def split_fields(data, bits, run):
    """Each `run` bytes hold `run` values in their lowest `bits`, then `run` in the next ones."""
    runs = data.reshape(len(data), -1, 1, run).astype(np.int64)
    shifts = np.arange(0, 8, bits)[:, None]
    return (runs >> shifts & (1 << bits) - 1).reshape(len(data), -1)


def decode_q4_k(blocks, name, scale, offset):
    first, second, third = np.split(blocks[:, 4:16], 3, axis=1)
    sub_scales = np.hstack([first & 63, third & 15 | first >> 6 << 4]).repeat(32, 1)
    sub_offsets = np.hstack([second & 63, third >> 4 | second >> 6 << 4]).repeat(32, 1)
    q = split_fields(blocks[:, -128:], 4, 32)
    if name == "q5_k":
        q |= split_fields(blocks[:, 16:48], 1, 32) << 4
    return scale * sub_scales * q - offset * sub_offsets


def decode_blocks(name, blocks):
    """Returns the values of each row of `blocks`."""
    halves = [blocks[:, i : i + 2].copy().view("f2").astype("f8") for i in BLOCK_TYPES[name][3]]
    if name == "nvfp4":
        codes = np.where(blocks[:, :4] == 0x7F, 0, blocks[:, :4] & 0x7F).astype(np.uint8)
        scales = codes.view(ml_dtypes.float8_e4m3fn).astype("f8")
        return scales.repeat(16, 1) * E2M1[split_fields(blocks[:, 4:], 4, 8)]
    scale = halves[0]
    if name in ("q4_k", "q5_k"):
        return decode_q4_k(blocks, name, *halves)
    if name == "q2_k":
        packed = blocks[:, :16].repeat(16, 1)
        q = split_fields(blocks[:, 16:80], 2, 32)
        return scale * (packed & 15) * q - halves[1] * (packed >> 4)
    if name == "q3_k":
        sub_scales = split_fields(blocks[:, 96:104], 4, 8)
        sub_scales |= split_fields(blocks[:, 104:108], 2, 4) << 4
        q = split_fields(blocks[:, 32:96], 2, 32) | split_fields(blocks[:, :32], 1, 32) << 2
        return scale * (sub_scales - 32).repeat(16, 1) * (q - 4)
    if name == "q6_k":
        q = split_fields(blocks[:, :128], 4, 64) | split_fields(blocks[:, 128:192], 2, 32) << 4
        return scale * blocks[:, 192:208].view(np.int8).repeat(16, 1) * (q - 32)
    if name == "iq4_xs":
        sub_scales = split_fields(blocks[:, 4:8], 4, 1) | split_fields(blocks[:, 2:4], 2, 1) << 4
        return scale * (sub_scales - 32).repeat(32, 1) * IQ4[split_fields(blocks[:, 8:], 4, 16)]
    q = split_fields(blocks[:, -16:], 4, 16)
    if name == "iq4_nl":
        return scale * IQ4[q]
    if name != "q4_1":
        q |= split_fields(blocks[:, -20:-16], 1, 1) << 4
    return scale * (q - 16) if name == "q5_0" else scale * q + halves[1]


def draw_blocks(random, name, shape):
    _, value_count, byte_count, offsets, size = BLOCK_TYPES[name]
    blocks = random.integers(0, 256, (shape[0] * shape[1] // value_count, byte_count), np.uint8)
    for offset in offsets:
        scales = random.uniform(-size, size, (len(blocks), 1)).astype(np.float16)
        blocks[:, offset : offset + 2] = scales.view(np.uint8)
    if name == "nvfp4":
        blocks[:, :4] &= 0x9F
        blocks[::7, 1] = 0x7F
    values = decode_blocks(name, blocks).reshape(shape)
    return {"weight": blocks.reshape(shape[0], -1, byte_count)}, values


def pack_words(values, bits, order=None):
    """Packs the last axis into i32 words. Field i of a word holds its value `order[i]`."""
    count = 32 // bits
    padded = np.pad(values, ((0, 0), (0, -values.shape[1] % count)))
    fields = padded.reshape(len(values), -1, count)[..., order or slice(None)].astype(np.uint32)
    return (fields << np.arange(0, 32, bits, np.uint32)).sum(-1, np.uint32).view(np.int32)


def draw_integers(random, layout, shape):
    """`layout` is METHOD-BITS-GROUP_SIZE, then any of -asym, -reorder and -bf16."""
    method, bits, group_size, options = parse_layout(layout)
    group_size = group_size or shape[1]
    grid, midpoint = (shape[0], -(-shape[1] // group_size)), 1 << bits - 1
    q = random.integers(0, 1 << bits, shape)
    zeros = random.integers(0, 1 << bits, grid) if "asym" in options else np.full(grid, midpoint)
    dtype = ml_dtypes.bfloat16 if "bf16" in options else np.float16
    scales = (random.uniform(0.05, 0.15, grid) / midpoint).astype(dtype)
    groups = np.arange(shape[1], dtype=np.int32) // group_size
    groups = random.permutation(groups) if "reorder" in options else groups
    values = scales.astype(np.float64)[:, groups] * (q - zeros[:, groups])
    if method == "awq":
        order = [0, 2, 4, 6, 1, 3, 5, 7]
        tensors = dict(qweight=pack_words(q.T, 4, order), qzeros=pack_words(zeros.T, 4, order))
        return tensors | dict(scales=scales.T), values
    if method.startswith("gptq"):
        stored_zeros = (zeros - (method == "gptq")) % (1 << bits)
        tensors = dict(qweight=pack_words(q, bits).T, qzeros=pack_words(stored_zeros.T, bits))
        return tensors | dict(scales=scales.T, g_idx=groups), values
    if method == "pack":
        tensors = dict(weight_packed=pack_words(q, bits), weight_shape=np.array(shape, np.int32))
        stored_zeros = pack_words(zeros.T, bits).T
    else:
        tensors = dict(weight=(q - midpoint).astype(np.int8))
        stored_zeros = (zeros - midpoint).astype(np.int8)
    tensors |= dict(weight_zero_point=stored_zeros) if "asym" in options else {}
    tensors |= dict(weight_g_idx=groups) if "reorder" in options else {}
    return tensors | dict(weight_scale=scales), values


def is_integer_layout(layout):
    return layout.split("-")[0] in ("gptq", "gptq_v2", "awq", "pack", "int")


def parse_layout(layout):
    """A group size of 0 means one group for each row."""
    method, bits, group_size, *options = layout.split("-")
    return method, int(bits), int(group_size), options


def make_quantization_config(layout):
    method, bits, group_size, options = parse_layout(layout)
    is_symmetric, is_reordered = "asym" not in options, "reorder" in options
    config = dict(bits=bits, group_size=group_size or -1)
    if method == "awq":
        return config | dict(quant_method="awq", version="gemm", zero_point=True)
    if method.startswith("gptq"):
        config |= dict(quant_method="gptq", checkpoint_format=method, damp_percent=0.01)
        return config | dict(sym=is_symmetric, desc_act=is_reordered)
    weights = dict(type="int", num_bits=bits, symmetric=is_symmetric, group_size=group_size or None)
    weights |= dict(strategy="group" if group_size else "channel")
    weights |= dict(actorder="group" if is_reordered else None)
    config = dict(quant_method="compressed-tensors", format=f"{method}-quantized")
    return config | dict(config_groups=dict(group_0=dict(targets=["Linear"], weights=weights)))
