/* The parts of recurrent cells in float32. */
#ifndef QX_PRIMITIVES_ROUTINES_LSTM_FLOAT_H
#define QX_PRIMITIVES_ROUTINES_LSTM_FLOAT_H

#include "primitives/routines/float_math.h"

/* The first four are those of qx_activation. */
enum {
    QX_GATE_NONE,
    QX_GATE_RELU,
    QX_GATE_RELU_N1_TO_1,
    QX_GATE_RELU6,
    QX_GATE_TANH,
    QX_GATE_SIGN_BIT,
    QX_GATE_LOGISTIC
};

/* Inputs: accumulators in rows `stride` apart, a table, the cell state and a factor. The table has
 * `cols` each of peephole weights, normalization weights and biases. Each part of this is optional:
 *
 *   out = factor * activation(normalized(accumulator + peephole * cell) * weight + bias)
 *
 * A `clip` above 0 then bounds the result. With normalization, a span is a whole row. */
typedef struct {
    uint32_t cols, stride, activation, has_peephole, normalizes, has_factor;
    float clip;
} qx_gate_args;

QX_INLINE void qx_gate_normalize(qx_out row, qx_in table, size_t cols)
{
    float sum = 0, squares = 0, count = qx_to_float(cols);
    for (size_t j = 0; j < cols; j++)
        sum = qx_add(sum, qx_get_float(row, j));
    float mean = qx_divide(sum, count);
    for (size_t j = 0; j < cols; j++) {
        float centred = qx_sub(qx_get_float(row, j), mean);
        squares = qx_mul_add(centred, centred, squares);
    }
    float inverse = qx_divide(1.0F, qx_sqrt(qx_add(qx_divide(squares, count), 1e-8F)));
    for (size_t j = 0; j < cols; j++) {
        float normalized = qx_mul(qx_sub(qx_get_float(row, j), mean), inverse);
        float weight = qx_get_float(table, cols + j), bias = qx_get_float(table, 2 * cols + j);
        qx_put_float(row, j, qx_mul_add(normalized, weight, bias));
    }
}

QX_INLINE void qx_gate_activate(qx_out out, qx_in in, size_t first, size_t end, uint32_t activation)
{
    if (activation == QX_GATE_LOGISTIC) {
        for (size_t j = first; j < end; j++)
            qx_put_float(out, j, qx_fast_logistic(qx_get_float(in, j)));
    } else if (activation == QX_GATE_TANH) {
        for (size_t j = first; j < end; j++)
            qx_put_float(out, j, qx_tanh_float(qx_get_float(in, j)));
    } else if (activation == QX_GATE_SIGN_BIT) {
        for (size_t j = first; j < end; j++)
            qx_put_float(out, j, QX_ELEMENT(int32_t, in, j) < 0 ? 1.0F : 0.0F);
    } else {
        /* In this order, because Mesa compiles `c ? -1.0F : 0.0F` to give -0. */
        float low = activation == QX_GATE_RELU_N1_TO_1 ? -1.0F
                    : activation == QX_GATE_NONE       ? QX_MINUS_INFINITY
                                                       : 0.0F;
        float high = activation == QX_GATE_RELU_N1_TO_1 ? 1.0F
                     : activation == QX_GATE_RELU6      ? 6.0F
                                                        : QX_INFINITY;
        for (size_t j = first; j < end; j++)
            qx_put_float(out, j, qx_clamp_float(qx_get_float(in, j), low, high));
    }
}

QX_INLINE void qx_gate_routine(const qx_gate_args *p, qx_span s)
{
    size_t start = (size_t)s.row * p->cols, first = s.first, end = s.end;
    qx_out out = s.out + 4 * start;
    qx_in in = s.in[0] + 4 * (size_t)s.row * p->stride;
    if (p->has_peephole || p->normalizes) {
        for (size_t j = first; j < end; j++) {
            float term = p->has_peephole
                             ? qx_mul(qx_get_float(s.in[1], j), qx_get_float(s.in[2], start + j))
                             : 0;
            qx_put_float(out, j, qx_add(qx_get_float(in, j), term));
        }
        if (p->normalizes)
            qx_gate_normalize(out, s.in[1], p->cols);
        in = out;
    }
    qx_gate_activate(out, in, first, end, p->activation);
    if (p->has_factor)
        for (size_t j = first; j < end; j++)
            qx_put_float(out, j, qx_mul(qx_get_float(out, j), qx_get_float(s.in[3], start + j)));
    float clip = p->clip;
    if (qx_less(0.0F, clip))
        for (size_t j = first; j < end; j++)
            qx_put_float(out, j, qx_clamp_float(qx_get_float(out, j), qx_negate(clip), clip));
}

/* Inputs: the forget gate, the update, the input gate and the old cell state, which the output may
 * be. A coupled input gate is 1 less the forget gate, which is given in its place. */
typedef struct {
    uint32_t coupled;
    float clip; /* infinite for none */
} qx_new_cell_args;

QX_INLINE void qx_new_cell_routine(const qx_new_cell_args *p, qx_span s)
{
    float base = p->coupled ? 1.0F : 0.0F, direction = p->coupled ? -1.0F : 1.0F, clip = p->clip;
    for (size_t j = s.first; j < s.end; j++) {
        float added =
            qx_mul(qx_mul_add(direction, qx_get_float(s.in[2], j), base), qx_get_float(s.in[1], j));
        float cell = qx_mul_add(qx_get_float(s.in[0], j), qx_get_float(s.in[3], j), added);
        qx_put_float(s.out, j, qx_clamp_float(cell, qx_negate(clip), clip));
    }
}

#endif
