/** The most that this machine does, measured now. */
#ifndef KA_BENCH_PEAKS_H
#define KA_BENCH_PEAKS_H

#include "base/common.h"

/** Multiply-adds on the widest vectors, counted as two operations, in f64 or else in f32. */
double ka_peak_flops_per_s(int threads, bool f64);
/** The better of reading and of copying a working set of this size, from wherever it stays between
 * passes, or from main memory if `cold`. NaN if there is no room for it. */
double ka_peak_bytes_per_s(int threads, int64_t bytes, bool cold);

/** The loops behind those, built once for each instruction set. */
typedef struct ka_peak_loops {
    /** Returns the f32 operations done. */
    double (*multiply_add)(int64_t steps);
    /** `bytes` is a multiple of KA_PEAK_BLOCK_BYTES, and the pointers are aligned to it. */
    void (*read)(char *at, int64_t bytes);
    void (*copy)(char *at, int64_t bytes); /**< the first half onto the second */
} ka_peak_loops;

enum { KA_PEAK_BLOCK_BYTES = 1024 };

#endif
