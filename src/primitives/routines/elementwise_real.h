/* Elementwise functions of float32. */
#ifndef QX_PRIMITIVES_ROUTINES_ELEMENTWISE_REAL_H
#define QX_PRIMITIVES_ROUTINES_ELEMENTWISE_REAL_H

#include "primitives/routines/elementwise_function.h"
#include "primitives/routines/real.h"

/* For z >= 0, with t = 1 / (1 + z / 2), erfc(z) * exp(z^2) / t is nearly a polynomial in t. This is
 * its least-squares fit for z <= 10, beyond which the result underflows. */
QX_INLINE float qx_erfc_real(float x)
{
    float t = qx_divide(1.0F, 1 + 0.5F * qx_abs_real(x)), u = t - 0.5F;
    float tail = -0x1.a678bp-4F + u * (0x1.870be2p-4F + u * (0x1.917f6ep-5F - u * 0x1.ec65e4p-5F));
    float middle = 0x1.1e2d46p-1F + u * (0x1.2a7eacp-3F + u * (-0x1.5ffddcp-3F + u * tail));
    float y = qx_exp_real(-x * x) * t * (0x1.058672p-1F + u * (0x1.5fd38cp-1F + u * middle));
    return x < 0 ? 2 - y : y;
}

/* sin(|x| + quarters * pi / 2). A large x is reduced to a fraction of a turn in integers, by the 64
 * bits of 1 / (2 * pi) that matter at its exponent. */
static inline float qx_sine_real(float x, uint32_t quarters)
{
    const uint64_t inverse_turn[4] = {0, 0x28BE60DB9391054A, 0x7F09D5F47D4D3770,
                                      0x36D8A5664F10E410};
    float r = qx_abs_real(x);
    if (!(r < QX_INFINITY))
        return QX_NAN;
    if (r > 0.75F) {
        uint32_t bits = qx_bits_of(r), place = (bits >> 23) - 150 + 64, shift = place % 64;
        uint64_t window =
            inverse_turn[place / 64] << shift | inverse_turn[place / 64 + 1] >> 1 >> (63 - shift);
        uint64_t turns = window * ((bits & 0x7FFFFF) | 0x800000);
        quarters += (uint32_t)((turns + ((uint64_t)1 << 61)) >> 62);
        r = (float)(int64_t)(turns << 2) * 0x1.921fb6p-64F;
    }
    float u = r * r, odd = 0x1.111112p-7F + u * (-0x1.a01a02p-13F + u * 0x1.71de3ap-19F);
    float even = 0x1.555556p-5F + u * (-0x1.6c16c2p-10F + u * 0x1.a01a02p-16F);
    float y = quarters & 1 ? 1 + u * (-0.5F + u * even) : r + r * u * (-0x1.555556p-3F + u * odd);
    return quarters & 2 ? -y : y;
}

/* Small whole powers are products, so that squares are exact. */
static inline float qx_pow_real(float x, float y)
{
    bool whole = qx_floor(y) == y;
    float size = qx_abs_real(x), power = 1;
    if (whole && qx_abs_real(y) <= 16) {
        size = y < 0 ? qx_divide(1.0F, size) : size;
        for (int n = (int)qx_abs_real(y); n > 0; n--)
            power *= size;
    } else if (size != 1) {
        power = qx_exp_real(y * qx_log_real(size));
    }
    if (!whole)
        return (x < 0 && size < QX_INFINITY) || (qx_is_nan(y) && x != 1) ? QX_NAN : power;
    return qx_floor(y * 0.5F) * 2 != y ? qx_with_sign_of(power, x) : power;
}

/* The floor of the exact quotient, which the rounded one may pass. */
QX_INLINE float qx_floor_div_real(float x, float y)
{
    float q = qx_floor(qx_divide(x, y)), rest = qx_fma(-q, y, x);
    return qx_abs_real(q) <= 0x1p24F && (y < 0 ? rest > 0 : rest < 0) ? q - 1 : q;
}

QX_INLINE float qx_real_value(uint32_t function, float x, float y)
{
    switch (function) {
    case QX_FN_ADD:
        return x + y;
    case QX_FN_SUB:
        return x - y;
    case QX_FN_MUL:
        return x * y;
    case QX_FN_DIV:
        return qx_divide(x, y);
    case QX_FN_MINIMUM:
        return x < y ? x : y;
    case QX_FN_MAXIMUM:
        return x > y ? x : y;
    case QX_FN_SQUARED_DIFFERENCE:
        return (x - y) * (x - y);
    case QX_FN_FLOOR_DIV:
        return qx_floor_div_real(x, y);
    case QX_FN_FLOOR_MOD:
        x = qx_remainder(x, y);
        return x != 0 && (x < 0) != (y < 0) ? x + y : x;
    case QX_FN_POW:
        return qx_pow_real(x, y);
    case QX_FN_PRELU:
        return x >= 0 ? x : x * y;
    case QX_FN_ABS:
        return qx_abs_real(x);
    case QX_FN_NEG:
        return -x;
    case QX_FN_SIGN:
        return x > 0 ? 1.0F : x < 0 ? -1.0F : 0.0F;
    case QX_FN_SQUARE:
        return x * x;
    case QX_FN_LOGISTIC:
        return qx_logistic_real(x);
    case QX_FN_TANH:
        return qx_tanh_real(x);
    case QX_FN_HARD_SWISH:
        return qx_divide(x * qx_clamp_real(x + 3, 0.0F, 6.0F), 6.0F);
    case QX_FN_GELU:
        return 0.5F * x * qx_erfc_real(x * -0x1.6a09e6p-1F);
    case QX_FN_GELU_TANH:
        return 0.5F * x * (1 + qx_tanh_real(0x1.988454p-1F * (x + 0.044715F * x * x * x)));
    case QX_FN_ELU:
        return x < 0 ? qx_expm1_real(x) : x;
    case QX_FN_EXP:
        return qx_exp_real(x);
    case QX_FN_LOG:
        return qx_log_real(x);
    case QX_FN_SQRT:
        return qx_sqrt(x);
    case QX_FN_RSQRT:
        return qx_divide(1.0F, qx_sqrt(x));
    case QX_FN_FLOOR:
        return qx_floor(x);
    case QX_FN_CEIL:
        return -qx_floor(-x);
    case QX_FN_ROUND:
        return qx_nearest(x) + 0.0F; /* never -0 */
    case QX_FN_SIN:
        return qx_with_sign_of(1.0F, x) * qx_sine_real(x, 0);
    case QX_FN_COS:
        return qx_sine_real(x, 1);
    default:
        return x;
    }
}

/* One copy of every function, for the loop that takes any. */
QX_COMPACT float qx_any_real_value(uint32_t function, float x, float y)
{
    return qx_real_value(function, x, y);
}

#ifdef QX_VECTOR_ROUTINES
QX_INLINE void qx_real_loop(const qx_function_args *p, const qx_span *s, uint32_t function,
                            size_t b_step)
{
    float low = p->low_real, high = p->high_real;
    qx_in a = s->in[0], b = s->in[1];
    qx_out out = s->out;
    for (size_t i = 0, count = s->end - s->first; i < count; i++) {
        float y = qx_real_value(function, qx_get_real(a, i), qx_get_real(b, i * b_step));
        qx_put_real(out, i, qx_clamp_real(y, low, high));
    }
}

#define QX_UNARY_LOOP(function)                                                                    \
    case function:                                                                                 \
        qx_real_loop(p, s, function, 1);                                                           \
        return true;
#define QX_BINARY_LOOPS(function)                                                                  \
    case function:                                                                                 \
        if (p->steps[1])                                                                           \
            qx_real_loop(p, s, function, 1);                                                       \
        else                                                                                       \
            qx_real_loop(p, s, function, 0);                                                       \
        return true;

/* Gives the common functions loops of their own. */
QX_INLINE bool qx_real_vectors(const qx_function_args *p, const qx_span *s)
{
    switch (p->function) {
        QX_BINARY_LOOPS(QX_FN_ADD)
        QX_BINARY_LOOPS(QX_FN_SUB)
        QX_BINARY_LOOPS(QX_FN_MUL)
        QX_BINARY_LOOPS(QX_FN_DIV)
        QX_BINARY_LOOPS(QX_FN_MINIMUM)
        QX_BINARY_LOOPS(QX_FN_MAXIMUM)
        QX_BINARY_LOOPS(QX_FN_SQUARED_DIFFERENCE)
        QX_BINARY_LOOPS(QX_FN_PRELU)
        QX_UNARY_LOOP(QX_FN_IDENTITY)
        QX_UNARY_LOOP(QX_FN_ABS)
        QX_UNARY_LOOP(QX_FN_NEG)
        QX_UNARY_LOOP(QX_FN_SQUARE)
        QX_UNARY_LOOP(QX_FN_LOGISTIC)
        QX_UNARY_LOOP(QX_FN_TANH)
        QX_UNARY_LOOP(QX_FN_HARD_SWISH)
        QX_UNARY_LOOP(QX_FN_GELU)
        QX_UNARY_LOOP(QX_FN_GELU_TANH)
        QX_UNARY_LOOP(QX_FN_ELU)
        QX_UNARY_LOOP(QX_FN_EXP)
        QX_UNARY_LOOP(QX_FN_LOG)
        QX_UNARY_LOOP(QX_FN_SQRT)
        QX_UNARY_LOOP(QX_FN_RSQRT)
    default:
        return false;
    }
}
#endif

typedef qx_function_args qx_real_function_args;

/* A function of one input is given it twice. */
QX_INLINE void qx_real_function_routine(const qx_real_function_args *p, qx_span s)
{
    s = qx_locate_span(p, s);
#ifdef QX_VECTOR_ROUTINES
    if (p->steps[0] && qx_real_vectors(p, &s))
        return;
#endif
    for (size_t i = 0; i < s.end - s.first; i++) {
        float x = qx_get_real(s.in[0], i * p->steps[0]), y = qx_get_real(s.in[1], i * p->steps[1]);
        if (p->function != QX_FN_COMPARE) {
            y = qx_any_real_value(p->function, x, y);
            qx_put_real(s.out, i, qx_clamp_real(y, p->low_real, p->high_real));
            continue;
        }
        uint32_t outcome = (x < y) * QX_IS_LESS + (x == y) * QX_IS_EQUAL + (x > y) * QX_IS_GREATER;
        s.out[i] = ((outcome ? outcome : QX_IS_UNORDERED) & p->outcomes) != 0;
    }
}

#endif
