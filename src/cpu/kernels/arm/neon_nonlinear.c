/* The 16-bit logistic and tanh of docs/arithmetic.md, step for step. Each step waits for the one
 * before, so several vectors take it together. */
#include "cpu/kernels/arm/neon.h"

enum { VECTORS = 4 };

#define EACH for (size_t v = 0; v < VECTORS; v++)

static inline int16x8_t constant(int32_t value)
{
    return vdupq_n_s16((int16_t)value);
}

/* exp(a) for a < 0 with k integer bits. */
static inline void exp16(const int16x8_t *a, int k, int16x8_t *y)
{
    static const int16_t powers[] = {25520, 19875, 12055, 4435, 600, 11, 0};
    int fraction = 15 - k;
    int16x8_t centre = constant(28918), rest[VECTORS], x[VECTORS], x2[VECTORS];
    EACH x[v] = vorrq_s16(a[v], constant(-(1 << (fraction - 2))));
    EACH rest[v] = vsubq_s16(x[v], a[v]);
    EACH x[v] = vaddq_s16(vshlq_s16(x[v], constant(k)), constant(1 << 12));
    EACH x2[v] = vqrdmulhq_s16(x[v], x[v]);
    EACH y[v] = vrsraq_n_s16(vqrdmulhq_s16(x2[v], x[v]), vqrdmulhq_s16(x2[v], x2[v]), 2);
    EACH y[v] = vaddq_s16(vqrdmulhq_s16(y[v], constant(10923)), x2[v]);
    EACH y[v] = vrsraq_n_s16(x[v], vsraq_n_s16(y[v], y[v], 15), 1);
    EACH y[v] = vqaddq_s16(centre, vqrdmulhq_s16(centre, y[v]));
    for (int j = -2; j <= 4 && j < k; j++)
        EACH y[v] = vbslq_s16(vtstq_s16(rest[v], constant(1 << (fraction + j))),
                              vqrdmulhq_s16(y[v], constant(powers[j + 2])), y[v]);
    if (k > 5)
        EACH y[v] = vbslq_s16(vcltq_s16(a[v], constant(-(1 << (fraction + 5)))), constant(0), y[v]);
}

/* N, in place. */
static inline void twice_reciprocal16(int16x8_t *x)
{
    int16x8_t half[VECTORS], error[VECTORS];
    EACH half[v] = vsraq_n_s16(constant(1 << 14), x[v], 1);
    EACH x[v] = vaddq_s16(constant(23130), vqrdmulhq_s16(half[v], constant(-15420)));
    for (int i = 0; i < 3; i++) {
        EACH error[v] = vsubq_s16(constant(1 << 13), vqrdmulhq_s16(half[v], x[v]));
        EACH x[v] = vaddq_s16(x[v], vqshlq_n_s16(vqrdmulhq_s16(x[v], error[v]), 2));
    }
}

static void apply(const uint8_t *in, bool tanh, int k, uint8_t *out)
{
    int16x8_t a[VECTORS], below[VECTORS], y[VECTORS];
    EACH a[v] = load_halves(in + 16 * v);
    EACH below[v] = vminq_s16(a[v], vqnegq_s16(a[v]));
    exp16(below, k + tanh, y);
    twice_reciprocal16(y);
    if (tanh) {
        EACH y[v] = vqshlq_n_s16(vsubq_s16(y[v], constant(1 << 13)), 2);
        EACH y[v] = vbslq_s16(vcltzq_s16(a[v]), vnegq_s16(y[v]), y[v]);
    } else {
        EACH y[v] = vqshlq_n_s16(y[v], 1);
        EACH y[v] = vbslq_s16(vcltzq_s16(a[v]), vsubq_s16(constant(INT16_MAX), y[v]), y[v]);
    }
    EACH store_halves(out + 16 * v,
                      vbslq_s16(vceqzq_s16(a[v]), constant(tanh ? 0 : 1 << 14), y[v]));
}

void qx_neon_nonlinear(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *out,
                       const qx_map_constants *constants)
{
    (void)b;
    bool tanh = constants->map->kind == QX_MAP_TANH;
    int k = constants->map->integer_bits;
    uint8_t rest[16 * VECTORS] = {0};
    size_t bytes = 2 * count, i = 0;
    for (; i + sizeof rest <= bytes; i += sizeof rest)
        apply(a + i, tanh, k, out + i);
    if (i < bytes) {
        memcpy(rest, a + i, bytes - i);
        apply(rest, tanh, k, rest);
        memcpy(out + i, rest, bytes - i);
    }
}
