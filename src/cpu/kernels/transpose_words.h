/* Transposes a matrix of 32-bit words with a level's kernel for one square of them. */
#ifndef QX_CPU_KERNELS_TRANSPOSE_WORDS_H
#define QX_CPU_KERNELS_TRANSPOSE_WORDS_H

#include "cpu/kernels/portable/portable.h"

typedef void qx_square_fn(const uint8_t *in, ptrdiff_t in_stride, uint8_t *out,
                          ptrdiff_t out_stride);

/* The last square of a row or a column overlaps the one before. */
QX_TEMPLATE void qx_transpose_by_squares(qx_square_fn *square, size_t side, size_t rows,
                                         size_t cols, const uint8_t *in, ptrdiff_t in_stride,
                                         uint8_t *out, ptrdiff_t out_stride)
{
    if (rows < side || cols < side) {
        qx_portable_transpose_words(rows, cols, in, in_stride, out, out_stride);
        return;
    }
    for (size_t top = 0; top < rows; top += side) {
        ptrdiff_t i = (ptrdiff_t)qx_min(top, rows - side);
        for (size_t left = 0; left < cols; left += side) {
            ptrdiff_t j = (ptrdiff_t)qx_min(left, cols - side);
            square(in + j * in_stride + 4 * i, in_stride, out + i * out_stride + 4 * j, out_stride);
        }
    }
}

#endif
