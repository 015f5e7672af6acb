/* Local response normalization. */
#ifndef QX_PRIMITIVES_ROUTINES_LOCAL_RESPONSE_H
#define QX_PRIMITIVES_ROUTINES_LOCAL_RESPONSE_H

#include "primitives/routines/elementwise_float.h"

/* In rows of `count` floats, y = x * (bias + alpha * s)^exponent, where s adds up the squares of
 * the elements from `radius` before x up to, but not including, the one that is `radius` after it.
 */
typedef struct {
    uint32_t count, radius;
    float bias, alpha, exponent;
} qx_local_response_args;

QX_INLINE void qx_local_response_routine(const qx_local_response_args *p, qx_span s)
{
    size_t start = (size_t)s.row * p->count;
    for (size_t i = s.first; i < s.end; i++) {
        float squares = 0;
        for (size_t k = i < p->radius ? 0 : i - p->radius; k < i + p->radius && k < p->count; k++) {
            float x = qx_get_float(s.in[0], start + k);
            squares = qx_mul_add(x, x, squares);
        }
        float factor = qx_pow_float(qx_mul_add(p->alpha, squares, p->bias), p->exponent);
        qx_put_float(s.out, start + i, qx_mul(qx_get_float(s.in[0], start + i), factor));
    }
}

#endif
