/* What the shim of each peer library exports, for bench/peers.py to call. */
#ifndef QEXACT_BENCH_PEER_H
#define QEXACT_BENCH_PEER_H

#include <cstdint>

/* With acc[i][j] = bias[j] + sum over k of (a[i][k] - a_zero_point) * (b[j][k] - b_zero_point),
 * the output is uint8 acc * mantissa * 2^(shift - 31) + offset, or int32 acc if mantissa is 0.
 * The arrays are dense, and outlive the GEMM. */
struct peer_problem {
    int32_t rows, cols, depth, threads;
    int32_t a_zero_point, b_zero_point;
    int32_t mantissa, shift, offset;
    int32_t transpose_output; /* [cols, rows] in place of [rows, cols] */
    const uint8_t *a;
    const void *b; /* in the type that the peer takes */
    const int32_t *bias;
    void *output;
};

struct peer_gemm;

#pragma GCC visibility push(default)
extern "C" {

/* Does all that the peer can do ahead of time with a constant b. Gives NULL if it refuses. */
peer_gemm *peer_create(const peer_problem *problem);
void peer_run(peer_gemm *gemm);
void peer_destroy(peer_gemm *gemm);

/* The peer's own name for the code that runs. */
const char *peer_kernel(const peer_gemm *gemm);
}
#pragma GCC visibility pop

#endif
