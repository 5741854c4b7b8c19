// The table of commands.
#include "table.h"

const command commands[] = {
    {"run", MODEL, "espioxwtamrh", "compile a model and run it once",
     "layer.mlir --params model.safetensors --input x.npy --output y.npy", execute_run},
    {"bench", MODEL, "espioxwtamrjh", "time a model with cold weights, op by op",
     "layer.mlir --input random:16x4096 --threads 2", execute_bench},
    {"compile", MODEL, "esOTNwh", "write an object or a shared library, and its C header",
     "layer.mlir -o layer.so", NULL},
    {"import", CHECKPOINT, "lOwAnh", "print an MoE layer of a checkpoint as MLIR, or write it",
     "gpt-oss-20b --layer 0 -o layer.mlir", NULL},
    {"info", NO_OPERAND, "tamh", "show the CPU, its kernels, and measured peak and bandwidth",
     "--isa avx2", execute_info},
    {NULL},
};
