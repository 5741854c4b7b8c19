"""TOSA's reductions, pools, convolutions and FFTs, against the specification's pseudocode."""

from itertools import chain

import numpy as np
from harness import (
    BF16,
    E4M3,
    E8M0,
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    INF,
    NAN,
    U8,
    Case,
    Static,
    check_cases,
    draw_full_range,
    draw_integers,
    for_each_mode,
    format_array_attribute,
    make_scalar,
)
from numpy.lib.stride_tricks import sliding_window_view

IGNORE = "nan_mode = #tosa.nan_mode<IGNORE>"
# The rows are longer than a vector, and end in a partial one.
SPECIAL_ROWS = np.tile(
    np.array(
        [[-INF] * 3, [INF] * 3, [NAN] * 3, [NAN, -INF, -INF], [2, NAN, 5], [-3, 7, 7], [1, INF, 4]],
        F32,
    ),
    7,
)


def generate_axis_reductions():
    for values, axis in ((SPECIAL_ROWS, 1), (SPECIAL_ROWS.T.astype(BF16), 0)):
        attribute = f"axis = {axis} : i32"
        for op, function, attributes in (
            ("max", np.maximum, attribute),
            ("min", np.minimum, attribute),
            ("max", np.fmax, f"{attribute}, {IGNORE}"),
            ("min", np.fmin, f"{attribute}, {IGNORE}"),
            ("sum", np.add, attribute),
        ):
            expected = function.reduce(values.astype(F32), axis, keepdims=True)
            yield Case(f"tosa.reduce_{op}", [values], expected.astype(values.dtype), attributes)
    axis = "axis = 1 : i32"
    yield Case("tosa.argmax", [SPECIAL_ROWS], np.array([0, 0, 0, 0, 1, 1, 1], I32), axis)
    expected = np.array([0, 0, 0, 1, 2, 1, 1], I32)
    yield Case("tosa.argmax", [SPECIAL_ROWS], expected, f"{axis}, {IGNORE}")
    for dtype in (I8, U8):
        values = draw_full_range((3, 20, 2), dtype)
        values[0], values[1] = np.iinfo(dtype).min, np.iinfo(dtype).max
        yield Case("tosa.reduce_max", [values], values.max(1, keepdims=True), axis)
        yield Case("tosa.reduce_min", [values], values.min(1, keepdims=True), axis)
        yield Case("tosa.argmax", [values], values.argmax(1).astype(I32), axis)
    truths = np.array([[True, True], [True, False], [False, False]])
    yield Case("tosa.reduce_all", [truths], truths.all(1, keepdims=True), axis)
    yield Case("tosa.reduce_any", [truths], truths.any(1, keepdims=True), axis)
    # An f16 accumulator would stop at 2048, and overflow in the product.
    yield Case("tosa.reduce_sum", [np.ones((1, 4096), F16)], np.array([[4096]], F16), axis)
    factors = np.array([[1024, 1024, 2**-10, -3]], F16)
    yield Case("tosa.reduce_product", [factors], np.array([[-3072]], F16), axis)
    yield Case("tosa.reduce_sum", [np.full(5, 3, I32)], np.array([15], I32), "axis = 0 : i32")


def extract_windows(image, kernel, pad, stride, pad_value, dilation=(1, 1, 1)):
    """Returns [N, spatial..., C, window...] in f64."""
    padding = [(0, 0), *np.reshape(pad, (-1, 2)), (0, 0)]
    padded = np.pad(image.astype(F64), padding, constant_values=pad_value)
    dilation = dilation[: len(kernel)]
    extents = (np.array(kernel) - 1) * dilation + 1
    windows = sliding_window_view(padded, extents, tuple(range(1, len(kernel) + 1)))
    return windows[tuple(slice(None, None, step) for step in (1, *stride, 1, *dilation))]


def format_geometry(**attributes):
    return ", ".join(format_array_attribute(name, value) for name, value in attributes.items())


def compute_integer_average(sums, counts):
    """apply_scale_32 with reciprocal_scale."""
    ceil_log2 = np.ceil(np.log2(counts)).astype(I64)
    multiplier = (((1 << 30) + 1) << ceil_log2) // counts
    return (sums * multiplier + (1 << (29 + ceil_log2))) >> (30 + ceil_log2)


def generate_pools():
    geometry = dict(kernel=(3, 2), pad=(2, 1, 0, 1), stride=(2, 1))
    attributes = format_geometry(**geometry)
    image = draw_integers((2, 6, 5, 3), F32, 1, 9)
    image[0, :3, :3], image[1, :3, :2], image[1, 5, 4] = -INF, NAN, INF
    windows = extract_windows(image, **geometry, pad_value=-INF)
    yield Case("tosa.max_pool2d", [image], windows.max((4, 5)).astype(F32), attributes)
    expected = np.fmax.reduce(extract_windows(image, **geometry, pad_value=NAN), (4, 5))
    yield Case("tosa.max_pool2d", [image], expected.astype(F32), f"{attributes}, {IGNORE}")
    counts = extract_windows(np.ones_like(image), **geometry, pad_value=0).sum((4, 5)).astype(I64)
    for dtype, acc_type in ((F32, "f32"), (F16, "f16")):
        # These sums overflow f16.
        large, zero = (image * 7000).astype(dtype), make_scalar(0, dtype)
        expected = extract_windows(large, **geometry, pad_value=0).sum((4, 5)) / counts
        typed = f"{attributes}, acc_type = {acc_type}"
        yield Case("tosa.avg_pool2d", [large, zero, zero], expected.astype(dtype), typed)
    for dtype in (I8, U8):
        values = draw_full_range(image.shape, dtype)
        windows = extract_windows(values, **geometry, pad_value=-INF)
        yield Case("tosa.max_pool2d", [values], windows.max((4, 5)).astype(dtype), attributes)
    for dtype, input_zp, output_zp in ((I8, -100, 17), (I8, 0, 0), (I16, 0, 0)):
        values = draw_full_range(image.shape, dtype)
        windows = extract_windows(values.astype(I64) - input_zp, **geometry, pad_value=0)
        averages = compute_integer_average(windows.sum((4, 5)).astype(I64), counts) + output_zp
        expected = averages.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
        operands = [values, make_scalar(input_zp, dtype), make_scalar(output_zp, dtype)]
        yield Case("tosa.avg_pool2d", operands, expected, f"{attributes}, acc_type = i32")


def draw_operands(dtype, *shapes):
    """Returns the operands, their zero points, and the operands in f64 less their zero points."""
    is_integer = np.dtype(dtype).kind in "iu"
    arrays = [(draw_full_range if is_integer else draw_integers)(shape, dtype) for shape in shapes]
    zero_points = [make_scalar(value * is_integer, dtype) for value in (-128, 3)]
    centered = [
        array.astype(F64) - zero_point.array.astype(F64)
        for array, zero_point in zip(arrays, zero_points, strict=True)
    ]
    return arrays, zero_points, centered


def get_result_type(dtype):
    return {I8: I32, U8: I32, E4M3: F16}.get(dtype, dtype)


def finish_convolution_case(op, arrays, zero_points, sums, attributes, bias_size=None):
    dtype = arrays[0].dtype.type
    bias = draw_integers((bias_size or sums.shape[-1],), get_result_type(dtype), 1, 9)
    acc_type = {I8: "i32", U8: "i32", F16: "f16", E4M3: "f16"}.get(dtype, "f32")
    expected = (sums + bias.astype(F64)).astype(bias.dtype)
    return Case(op, [*arrays, bias, *zero_points], expected, f"{attributes}, acc_type = {acc_type}")


def make_convolution_case(op, dtype, image_shape, weight_shape, bias_size=None, **geometry):
    arrays, zero_points, (image, weights) = draw_operands(dtype, image_shape, weight_shape)
    kernel = weight_shape[:2] if op == "depthwise_conv2d" else weight_shape[1:-1]
    windows = extract_windows(image, kernel, **geometry, pad_value=0)
    subscripts = {
        "conv2d": "nyxcij,oijc->nyxo",
        "conv3d": "nzyxcijk,oijkc->nzyxo",
        "depthwise_conv2d": "nyxcij,ijcm->nyxcm",
    }[op]
    sums = np.einsum(subscripts, windows, weights)
    sums = sums.reshape(*sums.shape[: len(kernel) + 1], -1)
    attributes = format_geometry(**geometry)
    return finish_convolution_case(f"tosa.{op}", arrays, zero_points, sums, attributes, bias_size)


def make_transposed_case(dtype, kernel, stride, out_pad):
    arrays, zero_points, (image, weights) = draw_operands(dtype, (2, 3, 4, 2), (3, *kernel, 2))
    if dtype == F32:
        # Only the outputs that this input reaches may be infinite or NaN.
        arrays[0][0, 1, 1, 0] = image[0, 1, 1, 0] = INF
    top, bottom, left, right = out_pad
    height, width = (np.array(image.shape[1:3]) - 1) * stride + kernel
    sums = np.zeros((2, top + height + bottom, left + width + right, 3))
    for y, x, ky, kx in np.ndindex(*image.shape[1:3], *kernel):
        output_y, output_x = y * stride[0] + ky + top, x * stride[1] + kx + left
        if 0 <= output_y < sums.shape[1] and 0 <= output_x < sums.shape[2]:
            sums[:, output_y, output_x] += (image[:, y, x, None] * weights[:, ky, kx]).sum(-1)
    attributes = format_geometry(stride=stride, out_pad=out_pad)
    arrays[1] = Static(arrays[1])
    return finish_convolution_case("tosa.transpose_conv2d", arrays, zero_points, sums, attributes)


def generate_convolutions():
    geometry = dict(pad=(1, 2, 0, 1), stride=(2, 1), dilation=(1, 2))
    for dtype in (F32, I8, U8, E4M3):
        yield make_convolution_case("conv2d", dtype, (2, 6, 5, 3), (4, 3, 2, 3), **geometry)
    for dtype in (BF16, I8):
        shapes = (2, 6, 5, 3), (3, 2, 3, 2)
        yield make_convolution_case("depthwise_conv2d", dtype, *shapes, **geometry)
    pointwise = dict(pad=(1, 0, 0, 0), stride=(1, 1), dilation=(1, 1), bias_size=1)
    yield make_convolution_case("depthwise_conv2d", I8, (1, 2, 3, 2), (1, 1, 2, 2), **pointwise)
    geometry = dict(pad=(1, 0, 0, 1, 1, 1), stride=(1, 2, 1), dilation=(2, 1, 1), bias_size=1)
    yield make_convolution_case("conv3d", I8, (1, 4, 3, 3, 2), (3, 2, 2, 3, 2), **geometry)
    yield make_transposed_case(F32, (3, 2), (2, 3), (-1, 2, 1, -1))
    yield make_transposed_case(I8, (4, 3), (2, 1), (1, -2, -1, 0))


def generate_matmuls():
    for dtype in (F32, F16, I8, U8):
        arrays, zero_points, (lhs, rhs) = draw_operands(dtype, (2, 3, 40), (2, 40, 5))
        expected = (lhs @ rhs).astype(get_result_type(dtype))
        yield Case("tosa.matmul", [*arrays, *zero_points], expected, atol=1e-45)
    ones, zero = np.ones((1, 1, 4096), F16), make_scalar(0, F16)
    yield Case("tosa.matmul", [ones, ones.mT, zero, zero], np.full((1, 1, 1), 4096, F16))
    operands, scaled = [], []
    for shape in ((2, 3, 64), (1, 5, 64)):
        elements = draw_integers(shape, E4M3)
        scales = draw_integers((*shape[:2], 2), U8, 125, 130).view(E8M0)
        operands += [Static(elements), Static(scales)]
        scaled.append(elements.astype(F32) * scales.astype(F32).repeat(32, -1))
    attributes = "block_size = #tosa.block_size<BLOCK_SIZE_32> : i32"
    yield Case("tosa.matmul_t_block_scaled", operands, scaled[0] @ scaled[1].mT, attributes)


def generate_fourier_transforms():
    real, imaginary = draw_integers((2, 2, 4, 8), F32)
    signal = real + 1j * imaginary
    for op, operands, spectrum, attributes in (
        ("fft2d", [real, imaginary], np.fft.fft2(signal), "inverse = false"),
        ("fft2d", [real, imaginary], np.fft.ifft2(signal, norm="forward"), "inverse = true"),
        ("rfft2d", [real], np.fft.rfft2(real), ""),
    ):
        expected = spectrum.real.astype(F32), spectrum.imag.astype(F32)
        yield Case(f"tosa.{op}", operands, expected, attributes, atol=2e-5)


@for_each_mode
def test_reductions_follow_the_specification(tmp_path, mode):
    cases = chain(generate_axis_reductions(), generate_pools(), generate_fourier_transforms())
    check_cases(tmp_path, cases, mode)


@for_each_mode
def test_sums_of_products_follow_the_specification(tmp_path, mode):
    cases = chain(generate_convolutions(), generate_matmuls())
    check_cases(tmp_path, cases, mode)
