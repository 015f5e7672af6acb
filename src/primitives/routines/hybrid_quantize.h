/* Quantizing the float32 input of a hybrid (dynamic-range) operator.
 *
 * The input is a list of runs: the images of a batch, or the rows of a matrix. Each is quantized to
 * int8 by its own range, as docs/operators/linear.md defines. In both routines a row of the grid
 * is a run, and a column is a piece of it, so that threads can share one long run. */
#ifndef QX_PRIMITIVES_ROUTINES_HYBRID_QUANTIZE_H
#define QX_PRIMITIVES_ROUTINES_HYBRID_QUANTIZE_H

#include "primitives/routines/binary64.h"

typedef enum {
    QX_RUN_SYMMETRIC,
    QX_RUN_ASYMMETRIC,
    QX_RUN_FOR_BLOCKS /* asymmetric, as section 6.7 has it */
} qx_run_form;

typedef struct {
    uint32_t length, piece, pieces; /* of a run */
    uint32_t tail_at;               /* where a run's tail starts: see qx_quantize_run() */
    uint32_t form;                  /* a qx_run_form */
    uint32_t as_floats; /* write each value less its zero point as a float, and not as an int8 */
    uint32_t values_at;
} qx_hybrid_range_args;

typedef qx_hybrid_range_args qx_hybrid_quantize_args;

/* The reference quantizes a run of `length` elements eight at a time, and then these one by one. */
static inline size_t qx_hybrid_tail(size_t length)
{
    return length % 8;
}

/* A length for the pieces of a run. Each piece reads the ranges of all, so there are at most 64. */
static inline size_t qx_hybrid_piece(size_t length, size_t least)
{
    size_t piece = (length / 64 + 32) / 32 * 32;
    return piece > least ? piece : least;
}

QX_INLINE size_t qx_piece_end(const qx_hybrid_range_args *p, size_t piece)
{
    return piece + 1 < p->pieces ? (piece + 1) * p->piece : p->length;
}

/* Writes two floats for each piece: how far its elements reach below 0, and above. They are
 * compared by their bits, so no result depends on where a NaN is. */
QX_INLINE void qx_hybrid_range_routine(const qx_hybrid_range_args *p, qx_span s)
{
    qx_in run = s.in[0] + (size_t)s.row * p->length * sizeof(float);
    for (size_t piece = s.first; piece < s.end; piece++) {
        uint32_t least = 0x80000000U;
        int32_t most = 0;
        for (size_t i = piece * p->piece, end = qx_piece_end(p, piece); i < end; i++) {
            uint32_t bits = QX_ELEMENT(uint32_t, run, i);
            least = bits > least ? bits : least;
            most = (int32_t)bits > most ? (int32_t)bits : most;
        }
        size_t at = 2 * ((size_t)s.row * p->pieces + piece);
        QX_ELEMENT(uint32_t, s.out, at) = least & 0x7FFFFFFFU;
        QX_ELEMENT(int32_t, s.out, at + 1) = most;
    }
}

/* The zero point as the reference finds it, in binary64, given that it is close to `lower` + 1/2.
 * The reference counts from whichever end of the range it expects the smaller error of. */
QX_COMPACT int32_t qx_zero_point_near_tie(float below, float above, float range, int32_t lower)
{
    qx_wide scale = qx_binary64_quotient(range, 255.0F);
    bool from_below = lower < -1;
    qx_wide steps = qx_binary64_divide(qx_wide_of(from_below ? below : qx_negate(above)), scale);
    qx_wide zero = qx_to_binary64(qx_wide_add(qx_wide_of(from_below ? -128.0F : 127.0F), steps));
    qx_wide excess = qx_wide_add(zero, qx_wide_of(qx_sub(-0.5F, qx_to_float(lower))));
    return lower + (excess.high ? !excess.negative : lower >= 0);
}

QX_INLINE int32_t qx_hybrid_zero_point(float below, float above, float range)
{
    /* The estimate's error is under 2^-14, so it settles all but one run in 500. */
    const float margin = 0x1p-10F;
    float estimate = qx_sub(127.0F, qx_mul(255.0F, qx_divide(above, range)));
    int32_t nearest = qx_round_away(estimate);
    float rest = qx_sub(estimate, qx_to_float(nearest));
    if (!qx_less(qx_sub(0.5F, margin), qx_abs_float(rest)))
        return nearest;
    return qx_zero_point_near_tie(below, above, range, nearest - qx_less(rest, 0.0F));
}

typedef struct {
    float scale, inverse;
    int32_t zero;
    float low, high; /* the range of a value less the zero point */
    bool ties_to_even;
} qx_run_quantization;

/* For a size below 2^22. Floats from 2^23 to 2^24 are the integers. */
QX_INLINE int32_t qx_round_to_even(float x)
{
    return (int32_t)(qx_bits_of(qx_add(x, 0x1.8p23F)) - qx_bits_of(0x1.8p23F));
}

QX_INLINE qx_run_quantization qx_quantization_for_blocks(float below, float above)
{
    qx_run_quantization q = {.inverse = qx_divide(255.0F, qx_add(below, above)),
                             .ties_to_even = true};
    float under = qx_mul(below, q.inverse), over = qx_mul(above, q.inverse);
    float zero = qx_less(0.0F, qx_add(qx_sub(-128.0F, under), qx_add(127.0F, over)))
                     ? qx_sub(under, 128.0F)
                     : qx_sub(127.0F, over);
    zero = qx_less(-128.0F, zero) ? zero : -128.0F; /* a NaN too */
    q.zero = qx_round_to_even(qx_less(zero, 127.0F) ? zero : 127.0F);
    q.scale = qx_divide(1.0F, q.inverse);
    q.low = qx_to_float(-128 - q.zero);
    q.high = qx_to_float(127 - q.zero);
    return q;
}

QX_INLINE qx_run_quantization qx_quantization_of_run(const qx_hybrid_quantize_args *p, qx_in ranges)
{
    uint32_t sides[2] = {0, 0};
    for (size_t i = 0; i < 2 * (size_t)p->pieces; i++) {
        uint32_t bits = QX_ELEMENT(uint32_t, ranges, i);
        sides[i % 2] = bits > sides[i % 2] ? bits : sides[i % 2];
    }
    qx_run_quantization q = {.scale = 1, .inverse = 1, .zero = 0, .low = -127, .high = 127};
    float below = qx_float_of(sides[0]), above = qx_float_of(sides[1]);
    if (!(sides[0] | sides[1]))
        return q;
    if (p->form == QX_RUN_FOR_BLOCKS)
        return qx_quantization_for_blocks(below, above);
    if (p->form == QX_RUN_ASYMMETRIC) {
        float range = qx_add(below, above);
        q.scale = qx_divide(range, 255.0F);
        q.inverse = qx_divide(1.0F, q.scale);
        q.zero = qx_hybrid_zero_point(below, above, range);
        q.low = qx_to_float(-128 - q.zero);
        q.high = qx_to_float(127 - q.zero);
    } else {
        float range = sides[0] > sides[1] ? below : above;
        q.scale = qx_divide(range, 127.0F);
        q.inverse = qx_divide(127.0F, range);
    }
    return q;
}

/* Rounds by adding `nudge` with the value's sign, and truncating; or else to even. */
QX_INLINE void qx_quantize_span(qx_out restrict out, qx_in restrict in, size_t first, size_t end,
                                qx_run_quantization q, float nudge, bool to_even, bool as_floats)
{
    for (size_t i = first; i < end; i++) {
        float x = qx_mul(qx_get_float(in, i), q.inverse);
        x = qx_less(q.low, x) ? x : q.low; /* a NaN too */
        x = qx_less(x, q.high) ? x : q.high;
        int32_t steps =
            to_even ? qx_round_to_even(x) : qx_truncate(qx_add(x, qx_with_sign_of(nudge, x)));
        if (as_floats)
            QX_ELEMENT(float, out, i) = qx_to_float(steps);
        else
            out[i] = (uint8_t)(steps + q.zero);
    }
}

/* The reference's vector loop adds 1/2 and truncates, which takes the float just below 1/2 up to 1.
 * Its scalar loop, which gets the elements from `tail` on, rounds correctly. */
QX_INLINE void qx_quantize_run(qx_out out, qx_in in, size_t first, size_t tail, size_t end,
                               qx_run_quantization q, bool as_floats)
{
    if (q.ties_to_even) {
        qx_quantize_span(out, in, first, end, q, 0.0F, true, false);
        return;
    }
    if (as_floats)
        qx_quantize_span(out, in, first, tail, q, 0.5F, false, true);
    else
        qx_quantize_span(out, in, first, tail, q, 0.5F, false, false);
    qx_quantize_span(out, in, tail, end, q, 0x1.fffffep-2F, false, as_floats);
}

/* Inputs: the runs and those ranges. Writes each run's float32 scale and int32 zero point, and from
 * `values_at` on the values. */
QX_INLINE void qx_hybrid_quantize_routine(const qx_hybrid_quantize_args *p, qx_span s)
{
    qx_run_quantization q =
        qx_quantization_of_run(p, s.in[1] + 2 * sizeof(float) * s.row * p->pieces);
    if (!s.first) {
        qx_put_float(s.out, 2 * (size_t)s.row, q.scale);
        QX_ELEMENT(int32_t, s.out, 2 * (size_t)s.row + 1) = q.zero;
    }
    qx_out values = s.out + p->values_at;
    size_t run = (size_t)s.row * p->length, tail = run + p->tail_at;
    size_t first = run + (size_t)s.first * p->piece, end = run + qx_piece_end(p, s.end - 1);
    tail = tail < first ? first : tail < end ? tail : end;
    qx_quantize_run(values, s.in[0], first, tail, end, q, p->as_floats);
}

#endif
