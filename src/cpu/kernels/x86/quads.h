/* The formats of VNNI and AMX, which multiply four unsigned bytes by four signed ones.
 *
 * Inputs become uint8 and weights int8 by flipping their top bits, which moves their zero points
 * by 128. Then sum (x - zx)(w - zw) = sum x w - zw sum x - zx sum (w - zw). The last term goes into
 * the bias. The second is a term for each row, which most int8 weights do not need. */
#ifndef QX_CPU_KERNELS_X86_QUADS_H
#define QX_CPU_KERNELS_X86_QUADS_H

#include "cpu/kernels/x86/avx2.h"
#include "cpu/kernels/x86/instructions.h"

enum { QUAD_BYTES = 4 * QX_PANEL_COLS }; /* four weights of each channel */

typedef struct {
    int32_t bias[QX_PANEL_COLS];
    uint8_t weights[]; /* [tap][quad][channel][4], with zeros to fill each tap's last quad */
} quad_panel;

/* A band of uint8. */
extern const qx_band_format qx_avx2_u8_band;

static inline size_t quad_panel_bytes(size_t taps, size_t depth)
{
    return qx_size_add(sizeof(quad_panel), qx_size_mul(taps * qx_div_up(depth, 4), QUAD_BYTES));
}

/* The functions of a format whose panels are these. */
size_t qx_quad_panel_bytes(const qx_weights *weights);
void qx_avx2_pack_quads(const qx_weights *weights, void *packed);

/* For kernels that take any number of rows. A block's input fits the first-level cache beside a
 * span of weights. If the weights are larger, it grows to fit the second beside them, and if they
 * pass 1 MiB and so come from further away, it takes most of that cache for itself. Tuned on
 * Sapphire Rapids, which has 48 KiB and 2 MiB. */
#define QX_VNNI_BLOCK_SIZES                                                                        \
    .pads_microtiles = true, .least_rows = 32, .most_rows = SIZE_MAX, .row_multiple = 32,          \
    .least_input_bytes = (size_t)24 * 1024, .band_bytes = (size_t)128 * 1024,                      \
    .cached_weight_bytes = (size_t)1024 * 1024, .uncached_input_bytes = (size_t)768 * 1024

/* What makes a byte of this type unsigned. */
static inline int32_t unsigned_shift(qx_type type)
{
    return -qx_type_min(type);
}

/* out[i] = in[i] + term, modulo 256. `terms` has it in every byte. */
static inline void copy_adding(size_t count, const uint8_t *in, __m256i terms, uint8_t *out)
{
    if (count >= 32) {
        for (size_t i = 0; i < count - 32; i += 32)
            store256(out + i, _mm256_add_epi8(load256(in + i), terms));
        store256(out + count - 32, _mm256_add_epi8(load256(in + count - 32), terms));
    } else if (count >= 16) {
        store128(out, _mm_add_epi8(load128(in), low_half(terms)));
        store128(out + count - 16, _mm_add_epi8(load128(in + count - 16), low_half(terms)));
    } else if (count >= 8) {
        store64(out, _mm_add_epi8(load64(in), low_half(terms)));
        store64(out + count - 8, _mm_add_epi8(load64(in + count - 8), low_half(terms)));
    } else {
        for (size_t i = 0; i < count; i++)
            out[i] = (uint8_t)(in[i] + _mm_cvtsi128_si32(low_half(terms)));
    }
}

static inline int32_t load_quad(const uint8_t *at)
{
    return qx_load(at, 0, QX_INT32);
}

#endif
