"""Times whole models in Sennit, IREE, PyTorch and ONNX Runtime, in one interleaved run.

    python bench/run.py whole_models out gpt2 minilm resnet18
    python bench/run.py whole_models out gpt2 --tokens 1 --weights mxfp4 --peers pytorch

The directory keeps what the exporters and the baselines' compilers wrote, for the next run.
"""

import argparse
import copy
import ctypes
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from harness.timing import run_benchmark, time_call

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "examples"))
import export_model  # noqa: E402

SENNIT = ROOT / "build/bin/sennit"
IREE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    # Its layer norm needs more than the default.
    "--iree-llvmcpu-stack-allocation-limit=131072",
]
DATA_TILING = ["--iree-opt-data-tiling", "--iree-llvmcpu-enable-ukernels=all"]
IREE_VARIANTS = {
    "iree": [],
    "iree-tiled": DATA_TILING,
    "iree-tiled-early": [*DATA_TILING, "--iree-opt-experimental-early-data-tiling"],
    "iree-tiled-im2col": [*DATA_TILING, "--iree-global-opt-use-im2col-for-convs"],
}
BASELINES = [*IREE_VARIANTS, "pytorch", "onnxruntime"]
TOLERANCE = 1e-4
# Each library's threads spin for up to 0.2 s after its last call.
PAUSE_SECONDS = 0.25
ROUND_SECONDS = 0.1

Call = Callable[[], Any]


@dataclass
class Problem:
    model: torch.nn.Module
    example: torch.Tensor
    directory: Path
    threads: int


@dataclass
class Backend:
    name: str
    call: Call
    expected: Any
    error: float = 0.0

    def time_call(self) -> float:
        return time_call(self.call)

    def warm_up(self) -> None:
        """Waits for the previous library's threads to sleep, and makes one checked call."""
        time.sleep(PAUSE_SECONDS)
        result = self.call()
        difference = np.asarray(result).ravel() - self.expected.ravel()
        # np.linalg.norm would wake the threads of NumPy's BLAS.
        error = np.sqrt(np.square(difference).sum() / np.square(self.expected).sum())
        if not error <= TOLERANCE:
            sys.exit(f"{self.name} gave a wrong result: its relative error is {error:.2g}")
        self.error = max(self.error, error)


def load_sennit(problem: Problem, weights: str | None, expected: Any, compiles: bool) -> Call:
    path = problem.directory / f"sennit-{weights or 'f32'}.so"
    if compiles or not path.exists():
        options = ["--name", "timed", *(["--weights", weights] if weights else [])]
        source = problem.directory / "model.mlir"
        subprocess.run([SENNIT, "compile", source, "-o", path, *options], check=True)
    library = ctypes.CDLL(str(path.resolve()))
    library.timed_error.restype = ctypes.c_char_p
    model = ctypes.c_void_p()

    def check_status(status: int) -> None:
        if status:
            sys.exit(library.timed_error(model).decode())

    check_status(library.timed_create(ctypes.byref(model)))
    check_status(library.timed_set_threads(model, problem.threads))
    argument, result = problem.example.numpy(), np.full_like(expected, np.nan)

    def call() -> Any:
        check_status(library.timed_call(model, argument.ctypes, result.ctypes))
        return result

    return call


def load_iree(problem: Problem, variant: str) -> Call:
    from iree import compiler, runtime

    path = problem.directory / f"{variant}.vmfb"
    if not path.exists():
        flags = IREE_FLAGS + IREE_VARIANTS[variant]
        path.write_bytes(
            compiler.compile_file(str(problem.directory / "model.mlir"), extra_args=flags)
        )
    runtime.flags.parse_flags(
        f"--task_topology_group_count={problem.threads}", "--task_worker_stack_size=1048576"
    )
    config = runtime.Config("local-task")
    module = runtime.VmModule.copy_buffer(config.vm_instance, path.read_bytes())
    loaded = runtime.load_vm_module(module, config)
    argument = runtime.asdevicearray(config.device, problem.example.numpy())
    return lambda: loaded.main(argument)


def load_onnxruntime(problem: Problem) -> Call:
    import onnxruntime

    path = problem.directory / "model.onnx"
    if not path.exists():
        torch.onnx.export(problem.model, (problem.example,), path, verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = problem.threads
    session = onnxruntime.InferenceSession(path, options)
    feed = {session.get_inputs()[0].name: problem.example.numpy()}
    return lambda: session.run(None, feed)[0]


def load_baseline(problem: Problem, name: str) -> Call:
    if name == "pytorch":
        return torch.inference_mode()(lambda: problem.model(problem.example))  # type: ignore[no-any-return]
    return load_onnxruntime(problem) if name == "onnxruntime" else load_iree(problem, name)


def compare_model(name: str, options: argparse.Namespace) -> None:
    directory = options.directory / f"{name}-{options.tokens}"
    problem = Problem(*export_model.load(name, 1, options.tokens), directory, options.threads)
    if not (directory / "model.mlir").exists():
        export_model.export(problem.model, problem.example, directory)
    exact = expected = problem.model(problem.example).numpy()
    if options.weights:
        rounded = export_model.round_weights(copy.deepcopy(problem.model), options.weights)
        expected = rounded(problem.example).numpy()
    sennit_call = load_sennit(problem, options.weights, expected, not options.keep)
    backends = {"sennit": Backend("sennit", sennit_call, expected)}
    backends |= {
        baseline: Backend(baseline, load_baseline(problem, baseline), exact)
        for baseline in options.peers
    }
    calls = {key: backend.time_call for key, backend in backends.items()}
    medians = run_benchmark(
        calls, options.rounds, ROUND_SECONDS, lambda key: backends[key].warm_up()
    )
    for key, median in medians.items():
        print(
            f"{name:9} {key:18} {median * 1e3:9.2f} ms {median / medians['sennit']:6.2f}x"
            f"   error {backends[key].error:.1e}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("models", nargs="+", choices=export_model.MODELS)
    parser.add_argument("--peers", nargs="*", choices=BASELINES, default=BASELINES)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--weights", choices=["mxfp8", "mxfp4"], help="for Sennit alone")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7, help="0 only compiles")
    parser.add_argument("--keep", action="store_true", help="reuse Sennit's last library too")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    for name in options.models:
        compare_model(name, options)
