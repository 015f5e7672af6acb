/* Layer normalization. */
#include "cpu/kernels/portable/portable.h"

qx_row_moments qx_row_moments_of(int64_t sum, uint64_t squares, const qx_norm *norm)
{
    int64_t length = (int64_t)norm->length, mean = 1024 * sum / length;
    int64_t variance = (((1 << 20) / length) * (int64_t)squares - mean * mean) / (1 << 20);
    return (qx_row_moments){
        (int32_t)mean, qx_inverse_sqrt(variance < 1 ? norm->flat_variance : (int32_t)variance)};
}

void qx_portable_norm(size_t rows, const qx_norm *norm, const uint8_t *in, const uint8_t *weights,
                      const uint8_t *bias, uint8_t *out)
{
    for (size_t first = 0; first < rows * norm->length; first += norm->length) {
        int64_t sum = 0;
        uint64_t squares = 0;
        for (size_t j = 0; j < norm->length; j++) {
            int64_t x = qx_load(in, first + j, QX_INT16);
            sum += x;
            squares += (uint64_t)(x * x);
        }
        qx_row_moments moments = qx_row_moments_of(sum, squares, norm);
        for (size_t j = 0; j < norm->length; j++) {
            int64_t unit = qx_multiply_double(
                1024 * qx_load(in, first + j, QX_INT16) - moments.mean, moments.inverse_deviation);
            int32_t t = qx_wrap(unit * qx_load(weights, j, QX_INT16) +
                                (bias ? qx_load(bias, j, QX_INT32) : 0));
            t = norm->ties_up ? (int32_t)qx_divide_pow2_up(t, 10) : qx_divide_pow2(t, 10);
            qx_store(out, first + j, QX_INT16,
                     qx_saturate(qx_multiply_double(t, norm->multiplier), 16));
        }
    }
}
