/* Tables, for the AVX-512 CPUs that have VBMI. */
#include "cpu/kernels/x86/avx512.h"

/* Gathers the pair of entries that holds each one, so as not to read past the table. */
static void lookup_halves(size_t count, const uint8_t *in, const uint8_t *table, uint8_t *out)
{
    for (size_t i = 0; i < count; i += 16) {
        __mmask16 mask = (__mmask16)first_lanes(count - i);
        __m512i x = _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(mask, in + 2 * i));
        __m512i pairs = gather16(table, _mm512_srli_epi32(x, 1));
        __m512i down = _mm512_and_si512(_mm512_slli_epi32(x, 4), all16(16));
        store16(out, i, QX_INT16, mask, _mm512_srlv_epi32(pairs, down));
    }
}

/* The table is in four registers. Each permutation looks up half of it. */
static void lookup_bytes(size_t count, const uint8_t *in, const uint8_t *table, uint8_t *out)
{
    __m512i t[4] = {load512(table), load512(table + 64), load512(table + 128),
                    load512(table + 192)};
    for (size_t i = 0; i < count; i += 64) {
        __mmask64 mask = first_lanes(count - i);
        __m512i x = _mm512_maskz_loadu_epi8(mask, in + i);
        _mm512_mask_storeu_epi8(out + i, mask,
                                _mm512_mask_blend_epi8(_mm512_movepi8_mask(x),
                                                       _mm512_permutex2var_epi8(t[0], x, t[1]),
                                                       _mm512_permutex2var_epi8(t[2], x, t[3])));
    }
}

void qx_vbmi_lookup(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *out,
                    const qx_map_constants *constants)
{
    (void)b;
    const qx_map *map = constants->map;
    (map->in_type == QX_INT16 ? lookup_halves : lookup_bytes)(count, a, map->table, out);
}
