// Marks the part of an arm64 program that the profiler counts. On a CPU the marks do nothing.
#ifndef SENNIT_BENCH_REGION_H
#define SENNIT_BENCH_REGION_H

/// A mark is a move of one of these to the zero register.
enum { REGION_BEGIN = 0x5E01, REGION_END = 0x5E02, REGION_FORGET_INPUTS = 0x5E03 };

/// Regions do not nest, and only the thread that begins one is counted. The simulated cache starts
/// empty and keeps its contents from one region to the next, except that REGION_FORGET_INPUTS drops
/// the lines that were read and not written, as the other layers of a model would.
#define REGION_MARK(mark) __asm__ volatile("movz xzr, %0" : : "i"(mark) : "memory")

#endif
