"""libsennit_blas inside a host that has error handlers, another BLAS or an OpenMP of its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

LIBRARY = os.environ["SENNIT_BLAS_LIBRARY"]

HANDLER_SOURCES = {
    "xerbla_": r"""
void xerbla_(const char *routine, const int *position, size_t length) {
  printf("xerbla_ %.*s %d\n", (int)strcspn(routine, " "), routine, *position);
}""",
    "cblas_xerbla": r"""
void cblas_xerbla(int position, const char *routine, const char *format, ...) {
  printf("cblas_xerbla %s %d\n", routine, position);
}""",
}

# Each call has M = -1.
CALL_SOURCES = {
    "dgemm_": 'dgemm_("N", "N", &m, &one, &one, &x, &x, &one, &x, &one, &x, &x, &one);',
    "cblas_dgemm": "cblas_dgemm(101, 111, 111, m, 1, 1, 1, &x, 1, &x, 1, 1, &x, 1);",
    "dgemv_": 'dgemv_("N", &m, &one, &x, &x, &one, &x, &one, &x, &x, &one, 1);',
    "cblas_dgemv": "cblas_dgemv(102, 111, m, 1, 1.0, &x, 1, &x, 1, 1.0, &x, 1);",
}

CALLER_SOURCE = """
#include <sennit/blas.h>
void dgemv_(), cblas_dgemv();
int main(void) {
  const int m = -1, one = 1;
  double x = 1;
  CALL
}"""


def run_command(*command, **variables):
    environment = os.environ | variables
    process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert process.returncode == 0, process
    return process.stdout + process.stderr


def compile_source(output, source, *options):
    path = output.with_suffix(".c")
    path.write_text("#include <stdio.h>\n#include <string.h>\n" + source)
    include = Path(__file__).parents[2] / "include"
    flags = ["-w", "-fPIC", f"-I{include}", "-Wl,--no-as-needed"]
    run_command(os.environ["CC"], *flags, path, *options, "-o", output)
    return output


def build_host(directory, handler, routine, handler_location):
    """Returns the command of a program that calls `routine`, and links the system's BLAS."""
    handler_source = HANDLER_SOURCES[handler]
    source, blas = CALLER_SOURCE.replace("CALL", CALL_SOURCES[routine]), "-l:libblas.so.3"
    if handler_location == "executable":
        return [compile_source(directory / "host", handler_source + source, blas)]
    if handler_location == "library":
        library = compile_source(directory / "handler.so", handler_source, "-shared")
        return [compile_source(directory / "host", source, library, blas)]
    plugin = compile_source(directory / "plugin.so", handler_source + source, "-shared", blas)
    return [sys.executable, "-Sc", f"import ctypes; ctypes.CDLL({str(plugin)!r}).main()"]


@pytest.mark.parametrize("handler_location", ["executable", "library", "plugin"])
@pytest.mark.parametrize(
    ("handler", "routine", "expected"),
    [
        ("xerbla_", "dgemv_", "xerbla_ DGEMV 2\n"),
        ("xerbla_", "dgemm_", "xerbla_ DGEMM 3\n"),
        ("cblas_xerbla", "cblas_dgemv", "cblas_xerbla cblas_dgemv 3\n"),
        ("cblas_xerbla", "cblas_dgemm", "cblas_xerbla cblas_dgemm 4\n"),
    ],
)
def test_host_handler_receives_errors(tmp_path, handler, routine, expected, handler_location):
    command = build_host(tmp_path, handler, routine, handler_location)
    output = run_command(*command, LD_PRELOAD=LIBRARY)
    # Sennit lacks GEMV. The reference CBLAS calls its handler by way of its own xerbla_, if any.
    assert output == (run_command(*command) if routine == "cblas_dgemv" else expected)


@pytest.mark.parametrize(
    ("handler", "routine", "expected"),
    [
        (None, "dgemm_", "DGEMM: argument 3 is invalid\n"),
        (None, "cblas_dgemm", "cblas_dgemm: argument 4 is invalid\n"),
        ("xerbla_", "cblas_dgemm", "xerbla_ cblas_dgemm 4\n"),
    ],
)
def test_missing_handler_has_a_fallback(tmp_path, handler, routine, expected):
    source = HANDLER_SOURCES.get(handler, "") + CALLER_SOURCE.replace("CALL", CALL_SOURCES[routine])
    program = compile_source(tmp_path / "host", source, LIBRARY)
    assert run_command(program, LD_LIBRARY_PATH=str(Path(LIBRARY).parent)) == expected


def test_preloading_defines_only_gemm():
    symbols = run_command("nm", "-Dj", "--defined-only", LIBRARY).split()
    assert len(symbols) == 12
    assert all("gemm" in symbol for symbol in symbols)
    dependencies = re.findall(r"NEEDED\s+(\S+)", run_command("objdump", "-p", LIBRARY))
    assert "libc.so.6" in dependencies
    assert not [name for name in dependencies if "omp" in name]


FORK_SOURCE = """
import array, ctypes, os, signal, sys

library, openmp_name, load_time = sys.argv[1:]
count_threads = lambda: len(os.listdir("/proc/self/task"))

def multiply():
    size = 256
    a, c = array.array("f", [1] * size**2), array.array("f", [0] * size**2)
    a_address, c_address = (ctypes.c_void_p(each.buffer_info()[0]) for each in (a, c))
    ctypes.CDLL(library).cblas_sgemm(101, 111, 111, size, size, size, ctypes.c_float(1), a_address,
                                     size, a_address, size, ctypes.c_float(0), c_address, size)
    assert set(c) == {size}
    assert count_threads() == 2, count_threads()

if openmp_name:
    openmp = ctypes.CDLL(openmp_name, ctypes.RTLD_GLOBAL if "gomp" in openmp_name else 0)
    openmp.GOMP_parallel(ctypes.CDLL(None).getpid, None, 2, 0)
if load_time == "before":
    multiply()
for generation in range(2):
    if child := os.fork():
        os._exit(os.waitpid(child, 0)[1] != 0)
    signal.alarm(20)
    multiply()
print("finished")
"""


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="requires 2 CPUs")
@pytest.mark.parametrize("load_time", ["before", "after"])
@pytest.mark.parametrize("openmp_name", ["", "libgomp.so.1", "libomp.so.5"])
def test_forked_child_multiplies_on_two_threads(openmp_name, load_time):
    arguments = LIBRARY, openmp_name, load_time
    command = sys.executable, "-Su", "-Wignore", "-c", FORK_SOURCE, *arguments
    assert run_command(*command, OMP_NUM_THREADS="2") == "finished\n"
