/* The portable kernels define what every other level must compute. The ones declared here also
 * finish the few elements that do not fill a vector. */
#ifndef QX_CPU_KERNELS_PORTABLE_H
#define QX_CPU_KERNELS_PORTABLE_H

#include "cpu/kernels.h"

/* For a function that is a template: its callers pass constants, and each gets its own loops. */
#define QX_TEMPLATE static inline __attribute__((always_inline))

void qx_install_portable(qx_kernels *kernels);
void qx_install_portable_products(qx_kernels *kernels);
void qx_install_portable_windows(qx_kernels *kernels);
void qx_install_portable_routines(qx_kernels *kernels);
void qx_install_portable_maps(qx_kernels *kernels);

/* w(j, t, k) with index = t * depth + k. Channels from `cols` up are zero, as is their bias. */
static inline int32_t qx_weight_at(const qx_weights *w, size_t j, size_t index)
{
    return j < w->cols ? qx_load(w->data, j * w->channel + index * w->element, w->type) - w->zero
                       : 0;
}

/* Section 2.2's float stage, before its clamp. */
int64_t qx_scale_float(int32_t sum, int32_t scale_bits, int32_t offset);

/* The output stage of lane j, for a block that is not linear. */
static inline int32_t qx_stage_apply(const qx_stage_block *stage, size_t j, int32_t sum)
{
    qx_multiplier m = {stage->mantissa[j], stage->shift[j]};
    int64_t t = stage->offset;
    if (stage->scaling == QX_SCALE_DOUBLE) {
        t += qx_multiply_double(sum, m);
    } else if (stage->scaling == QX_SCALE_NONE) {
        t += sum;
    } else if (stage->scaling == QX_SCALE_SINGLE) {
        t += qx_multiply_single(sum, m);
    } else if (stage->scaling == QX_SCALE_INTEGER) {
        int32_t product = qx_wrap((int64_t)qx_wrap(t + sum) * m.mantissa);
        t = m.shift > 0 ? (int32_t)((uint32_t)product << m.shift) : product >> -m.shift;
    } else {
        t = qx_scale_float(sum, m.mantissa, stage->offset);
    }
    return qx_clamp(t, stage->min, stage->max);
}

/* A row's results are D(H(reciprocal, E), shift). */
typedef struct {
    int32_t reciprocal, shift;
} qx_softmax_scale;

/* From the sum of D(E, 12) over a row: sets the shift, and returns the argument of RECIP. A shift
 * of 32 takes every result to 0, as any larger one would. */
static inline int32_t qx_softmax_normalize(uint64_t sum, qx_type out_type, int32_t *shift)
{
    int zeros = __builtin_clzll(sum);
    *shift = qx_clamp(75 - zeros - (out_type == QX_INT16 ? 16 : 8), 0, 32);
    return (int32_t)(sum << zeros >> 32 & INT32_MAX);
}

/* For int16, they are U(E * reciprocal, shift), given the sum of E. */
qx_softmax_scale qx_softmax16_scale_of(uint64_t sum, const qx_softmax *softmax);

/* What a layer normalization needs of a whole row: 1024 times its mean, and ISQ of its variance. */
typedef struct {
    int32_t mean;
    qx_multiplier inverse_deviation;
} qx_row_moments;

qx_row_moments qx_row_moments_of(int64_t sum, uint64_t squares, const qx_norm *norm);

/* Elements [first, count) of a map. */
void qx_portable_map(size_t first, size_t count, const uint8_t *a, const uint8_t *b, uint8_t *out,
                     const qx_map_constants *constants);

qx_stage_fn qx_portable_stage;
void qx_portable_window_sum(size_t channels, const qx_window *in, int32_t start, int32_t *sums);
void qx_portable_window_max(size_t channels, const qx_window *in, int32_t min, int32_t max,
                            uint8_t *out);
void qx_portable_average(size_t channels, const int32_t *sums, size_t count, int32_t min,
                         int32_t max, uint8_t *out);
int32_t qx_portable_row_sum(size_t count, const uint8_t *in, qx_type type);
void qx_portable_transpose(size_t rows, size_t cols, const uint8_t *in, ptrdiff_t in_stride,
                           uint8_t *out, ptrdiff_t out_stride);
void qx_portable_softmax(size_t rows, const qx_softmax *softmax, const uint8_t *in, uint8_t *out);
void qx_portable_norm(size_t rows, const qx_norm *norm, const uint8_t *in, const uint8_t *weights,
                      const uint8_t *bias, uint8_t *out);
void qx_portable_gather(size_t rows, size_t cols, const uint8_t *in, size_t in_stride,
                        const int32_t *col_terms, const int32_t *row_terms, int32_t *sums);

#endif
