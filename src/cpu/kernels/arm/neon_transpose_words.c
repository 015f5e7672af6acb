#include "cpu/kernels/arm/neon.h"
#include "cpu/kernels/transpose_words.h"

enum { SIDE = 4 };

static inline void transpose_square(const uint8_t *in, ptrdiff_t in_stride, uint8_t *out,
                                    ptrdiff_t out_stride)
{
    int32x4x2_t even = vzipq_s32(load_words(in), load_words(in + 2 * in_stride));
    int32x4x2_t odd = vzipq_s32(load_words(in + in_stride), load_words(in + 3 * in_stride));
    for (ptrdiff_t h = 0; h < 2; h++) {
        store_words(out + 2 * h * out_stride, vzip1q_s32(even.val[h], odd.val[h]));
        store_words(out + (2 * h + 1) * out_stride, vzip2q_s32(even.val[h], odd.val[h]));
    }
}

void qx_neon_transpose_words(size_t rows, size_t cols, const uint8_t *in, ptrdiff_t in_stride,
                             uint8_t *out, ptrdiff_t out_stride)
{
    qx_transpose_by_squares(transpose_square, SIDE, rows, cols, in, in_stride, out, out_stride);
}
