/* Random reductions, output stages, softmaxes and normalizations. */
#include "kernels_opencl/cases.h"

#include <math.h>
#include <stdio.h>

void make_reduce(rng *random, bool large, test_case *c)
{
    qx_reduce *r = &c->primitive.reduce;
    c->primitive.kind = QX_PRIMITIVE_REDUCE;
    c->aligned = one_in(random, 2);
    r->outer = rng_size(random, 1, large ? 40 : 4);
    r->inner = one_in(random, 2) ? 1 : rng_size(random, 2, large ? 300 : 10);
    r->length = rng_size(random, 1, one_in(random, 2) ? 10 : (large ? 30000 : 600) / r->inner);
    r->type = draw_byte_type(random);
    r->start = one_in(random, 8) ? (int32_t)rng_next(random)
                                 : -draw_zero(random, r->type) * (int32_t)r->length;
    qx_type type = draw_integer_type(random);
    r->stage = draw_stage(random, type, 8 + (int)log2((double)r->length), true, 0, NULL);
    c->operands[0].after = r->outer * r->inner * qx_type_size(type);
    c->operands[1].after = r->outer * r->length * r->inner;
    snprintf(c->text, sizeof c->text, "%zu x %zu x %zu, types %d %d, scaling %d", r->outer,
             r->length, r->inner, r->type, type, r->stage.scaling);
}

static test_operand sums_of(size_t count, size_t pitch, int bits)
{
    return (test_operand){
        .after = 4 * count, .pitch = 4 * pitch, .fill = FILL_ACCUMULATORS, .bits = bits};
}

void make_finish(rng *random, bool large, test_case *c)
{
    qx_finish *f = &c->primitive.finish;
    c->primitive.kind = QX_PRIMITIVE_FINISH;
    c->aligned = large ? !one_in(random, 4) : one_in(random, 2);
    size_t unit = c->aligned ? 4 : 1, gap = one_in(random, 2) ? 2 : 0;
    f->batch = rng_size(random, 1, 3);
    f->cols = unit * rng_size(random, 1, (large ? 200 : 20) / unit);
    f->rows = rng_size(random, 1, 9) + (large ? 4096 / f->batch / f->cols : 0);
    bool exotic = !large || one_in(random, 2);
    qx_type type = exotic ? draw_integer_type(random) : draw_byte_type(random);
    int bits = rng_range(random, 8, 31);
    f->stage = draw_stage(random, type, bits, exotic, f->cols, c);

    f->in.row = f->cols + unit * rng_size(random, 0, gap);
    f->in.batch = f->rows * f->in.row + unit * rng_size(random, 0, gap);
    c->in_place = type == QX_INT32 && one_in(random, 2);
    f->out.row = c->in_place ? f->in.row : f->cols + unit * rng_size(random, 0, gap);
    f->out.batch = c->in_place ? f->in.batch : f->rows * f->out.row;
    size_t last = f->batch - 1, size = qx_type_size(type);
    c->operands[0].after = (last * f->out.batch + (f->rows - 1) * f->out.row + f->cols) * size;
    c->operands[0].pitch = f->batch * f->out.batch * size;
    c->operands[1] = sums_of(last * f->in.batch + (f->rows - 1) * f->in.row + f->cols,
                             f->batch * f->in.batch, bits);

    f->has_bias = one_in(random, 2);
    if (f->has_bias) {
        c->operands[2] = sums_of(f->cols, 0, bits - 1);
        c->operands[2].constant = one_in(random, 2);
    }
    if (one_in(random, 2)) {
        f->col_factor = PICK(random, -255, -1, 3, 128);
        f->col_batch = one_in(random, 2) ? f->cols : 0;
        c->operands[3] = sums_of(last * f->col_batch + f->cols, 0, bits - 8);
    }
    if (one_in(random, 2)) {
        f->row_factor = PICK(random, -128, 1, 7, 255);
        f->row_batch = one_in(random, 2) ? f->rows : 0;
        c->operands[4] = sums_of(last * f->row_batch + f->rows, 0, bits - 8);
    }
    f->constant = one_in(random, 2) ? (int32_t)rng_next(random) >> (32 - bits) : 0;
    snprintf(c->text, sizeof c->text, "%zu x %zu x %zu, type %d, scaling %d, factors %d %d",
             f->batch, f->rows, f->cols, type, f->stage.scaling, f->col_factor, f->row_factor);
}

static double decay(double t)
{
    return exp(10 * (t - 1));
}

static double reciprocal(double t)
{
    return 1 / (1 + t);
}

/* A curve through g on [0, 1]. */
static void sample_curve(double (*g)(double), int32_t *words)
{
    for (int i = 0; i < QX_CURVE_WORDS; i++) {
        int32_t value = (int32_t)(32767 * g(i / 512.0));
        words[i] = ((int32_t)(32767 * g((i + 1) / 512.0)) - value) * 65536 + value;
    }
}

static size_t draw_length(rng *random, bool large)
{
    return rng_size(random, 1, large ? 4000 : one_in(random, 3) ? 300 : 20);
}

void make_softmax(rng *random, bool large, test_case *c)
{
    qx_softmax *s = &c->primitive.softmax;
    c->primitive.kind = QX_PRIMITIVE_SOFTMAX;
    c->aligned = one_in(random, 2);
    s->rows = rng_size(random, 1, large ? 20 : 5);
    s->length = draw_length(random, large);
    s->in_type = (qx_type)PICK(random, QX_INT8, QX_UINT8, QX_INT16);
    s->out_type = one_in(random, 3) ? QX_INT16 : s->in_type;
    s->exps = c->exps;
    if (s->in_type == QX_INT16) {
        sample_curve(decay, c->exps);
        sample_curve(reciprocal, c->reciprocals);
        s->reciprocals = c->reciprocals;
        s->multiplier.mantissa = rng_range(random, 1 << 30, INT32_MAX);
        s->multiplier.shift = rng_range(random, -8, 6);
    } else {
        double step = ldexp(1, rng_range(random, -14, 0));
        for (int d = 0; d < 256; d++)
            c->exps[d] = (int32_t)(INT32_MAX * exp(-step * d));
    }
    c->operands[0].after = s->rows * s->length * qx_type_size(s->out_type);
    c->operands[1].after = s->rows * s->length * qx_type_size(s->in_type);
    snprintf(c->text, sizeof c->text, "%zu x %zu, types %d %d", s->rows, s->length, s->in_type,
             s->out_type);
}

void make_norm(rng *random, bool large, test_case *c)
{
    qx_norm *n = &c->primitive.norm;
    c->primitive.kind = QX_PRIMITIVE_NORM;
    c->aligned = one_in(random, 2);
    n->rows = rng_size(random, 1, large ? 20 : 5);
    n->length = draw_length(random, large);
    n->has_bias = one_in(random, 2);
    n->ties_up = one_in(random, 2);
    n->flat_variance = PICK(random, 1, 2, 77, 10000);
    n->multiplier.mantissa = rng_range(random, 1 << 30, INT32_MAX);
    n->multiplier.shift = rng_range(random, -6, 2);
    c->operands[0].after = c->operands[1].after = 2 * n->rows * n->length;
    c->operands[1].fill = one_in(random, 3) ? FILL_BYTES : FILL_HALVES;
    c->operands[1].bits = rng_range(random, 1, 16);
    c->operands[2] = (test_operand){.after = 2 * n->length, .constant = one_in(random, 2)};
    if (n->has_bias) {
        c->operands[3] = sums_of(n->length, 0, 24);
        c->operands[3].constant = c->operands[2].constant;
    }
    snprintf(c->text, sizeof c->text, "%zu x %zu", n->rows, n->length);
}
