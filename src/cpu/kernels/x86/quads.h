/* The formats of VNNI and AMX, which multiply four unsigned bytes by four signed ones.
 *
 * Inputs become uint8 and weights int8 by flipping their top bits, which moves their zero points
 * by 128. Then sum (x - zx)(w - zw) = sum x w - zw sum x - zx sum (w - zw). The last term goes into
 * the bias. The second is a term for each row, which most int8 weights do not need. */
#ifndef QX_CPU_KERNELS_X86_QUADS_H
#define QX_CPU_KERNELS_X86_QUADS_H

#include "cpu/kernels/x86/avx2.h"
#include "cpu/kernels/x86/instructions.h"

enum { QUAD_BYTES = 4 * QX_LANES }; /* four weights of each channel */

typedef struct {
    int32_t bias[QX_LANES];
    uint8_t weights[]; /* [tap][quad][channel][4], with zeros to fill each tap's last quad */
} quad_panel;

void qx_install_avxvnni_product(qx_kernels *kernels);

void qx_load_unsigned(size_t pixels, size_t channels, const uint8_t *in, size_t in_stride,
                      qx_type type, int32_t zero, void *band);
size_t qx_quad_panel_bytes(size_t taps, size_t depth);
void qx_pack_quads(const qx_weights *weights, void *packed);

/* The same for a kernel that reads a window's taps end to end, as one. */
size_t qx_joined_quad_bytes(size_t taps, size_t depth);
void qx_pack_joined_quads(const qx_weights *weights, void *panel);

/* A pack_stage() for kernels that use AVX2's stage. */
void qx_copy_stage(const qx_stage_block *block, void *stage);

/* Any dot-product instruction beats the ways in which AVX2 saves multiplications. */
static inline void qx_drop_avx2_products(qx_kernels *kernels)
{
    memset(kernels->block_products, 0, sizeof kernels->block_products);
    kernels->winograd = (qx_winograd){0};
    kernels->winograd_row = (qx_winograd_row){0};
}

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
