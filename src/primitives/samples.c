#include "primitives/samples.h"

#include "primitives/matmul.h"

/* Whether samples `sample_bytes` apart continue an axis of `count` items that are *stride elements
 * apart. An axis of one item takes any stride. */
static bool extend(size_t count, size_t *stride, size_t element_bytes, size_t sample_bytes)
{
    if (count == 1)
        *stride = sample_bytes / element_bytes;
    return count * *stride * element_bytes == sample_bytes;
}

static bool merge_conv(qx_conv *c, size_t samples, const size_t *strides)
{
    size_t count = c->batch;
    size_t weight_bytes = qx_max(1, qx_type_size(c->weight_type)); /* int4 is constant */
    c->batch *= samples;
    return extend(count, &c->out.batch, qx_type_size(c->stage.type), strides[QX_OPERAND_OUTPUT]) &&
           extend(count, &c->in.batch, qx_type_size(c->in_type), strides[QX_OPERAND_INPUT]) &&
           extend(count, &c->weights.batch, weight_bytes, strides[QX_OPERAND_WEIGHTS]) &&
           !strides[QX_OPERAND_BIAS] &&
           (!c->residual.present || strides[QX_OPERAND_RESIDUAL] == strides[QX_OPERAND_OUTPUT]);
}

static bool merge_pooling(qx_pooling *p, size_t samples, const size_t *strides)
{
    size_t count = p->batch, bytes = qx_type_size(p->type);
    p->batch *= samples;
    return extend(count, &p->out.batch, bytes, strides[QX_OPERAND_OUTPUT]) &&
           extend(count, &p->in.batch, bytes, strides[QX_OPERAND_INPUT]);
}

static bool merge_finish(qx_finish *f, size_t samples, const size_t *strides)
{
    size_t count = f->batch;
    f->batch *= samples;
    return extend(count, &f->out.batch, qx_type_size(f->stage.type), strides[QX_OPERAND_OUTPUT]) &&
           extend(count, &f->in.batch, 4, strides[QX_OPERAND_INPUT]) &&
           !strides[QX_OPERAND_FINISH_BIAS] &&
           (!f->col_factor || extend(count, &f->col_batch, 4, strides[QX_OPERAND_COLUMN_TERMS])) &&
           (!f->row_factor || extend(count, &f->row_batch, 4, strides[QX_OPERAND_ROW_TERMS]));
}

/* For dense rows of the given sizes in bytes, and no other input that varies. */
static bool merge_rows(size_t *rows, size_t out_bytes, size_t in_bytes, size_t samples,
                       const size_t *strides)
{
    size_t count = *rows;
    *rows *= samples;
    return strides[QX_OPERAND_OUTPUT] == count * out_bytes &&
           strides[QX_OPERAND_INPUT] == count * in_bytes && !strides[QX_OPERAND_WEIGHTS] &&
           !strides[QX_OPERAND_BIAS];
}

static bool merge_map(qx_map *map, size_t samples, const size_t *strides)
{
    qx_walk *walk = &map->walk;
    if (walk->rank == QX_MAX_RANK)
        return false;
    memmove(walk->dims + 1, walk->dims, walk->rank * sizeof *walk->dims);
    walk->dims[0] = samples;
    for (size_t k = 0; k < QX_COUNT(walk->strides); k++) {
        ptrdiff_t *axes = walk->strides[k];
        size_t bytes = qx_map_element_size(map, k);
        if (bytes && strides[k] % bytes)
            return false;
        memmove(axes + 1, axes, walk->rank * sizeof *axes);

        /* An absent input must not stop two axes from merging. */
        axes[0] = bytes ? (ptrdiff_t)(strides[k] / bytes) : axes[1] * (ptrdiff_t)walk->dims[1];
    }
    walk->rank++;
    qx_walk_simplify(walk);
    return true;
}

/* Samples that share one matrix of weights become more rows, and others more matrices. */
static bool merge_matmul(qx_matmul *m, size_t samples, const size_t *strides)
{
    qx_walk *walk = &m->batches;
    size_t out = qx_matmul_matrices(m) * m->rows * m->channels;
    size_t in = strides[QX_OPERAND_INPUT] / sizeof(float);
    size_t weight_bytes = m->weights.matrices * m->depth * m->channels * sizeof(float);
    bool is_dense = qx_has_dense_rows(m) && in == qx_matmul_input_rows(m) * m->depth;
    if (walk->rank == QX_MAX_RANK || strides[QX_OPERAND_OUTPUT] != out * sizeof(float) ||
        strides[QX_OPERAND_INPUT] % sizeof(float) || strides[QX_OPERAND_BIAS] || m->addend_stride ||
        (strides[QX_OPERAND_WEIGHTS] && strides[QX_OPERAND_WEIGHTS] != weight_bytes) ||
        (qx_is_hybrid_matmul(m) && !is_dense))
        return false;
    if (is_dense && qx_matmul_matrices(m) == 1 && !strides[QX_OPERAND_WEIGHTS]) {
        m->rows = m->in.line_rows = m->rows * samples;
        return true;
    }

    size_t outer[] = {out, in, strides[QX_OPERAND_WEIGHTS] ? m->weights.matrices : 0};
    memmove(walk->dims + 1, walk->dims, walk->rank * sizeof *walk->dims);
    walk->dims[0] = samples;
    for (size_t k = 0; k < QX_COUNT(walk->strides); k++) {
        memmove(walk->strides[k] + 1, walk->strides[k], walk->rank * sizeof *walk->strides[k]);
        walk->strides[k][0] = (ptrdiff_t)outer[k];
    }
    walk->rank++;
    qx_walk_simplify(walk);
    m->weights.matrices *= strides[QX_OPERAND_WEIGHTS] ? samples : 1;
    return true;
}

static bool merge(qx_primitive *p)
{
    size_t samples = p->samples;
    const size_t *strides = p->sample_strides;
    switch (p->kind) {
    case QX_PRIMITIVE_CONV:
        return merge_conv(&p->conv, samples, strides);
    case QX_PRIMITIVE_POOLING:
        return merge_pooling(&p->pooling, samples, strides);
    case QX_PRIMITIVE_REDUCE:
        return merge_rows(&p->reduce.outer, p->reduce.inner * qx_type_size(p->reduce.stage.type),
                          p->reduce.length * p->reduce.inner * qx_type_size(p->reduce.type),
                          samples, strides);
    case QX_PRIMITIVE_FINISH:
        return merge_finish(&p->finish, samples, strides);
    case QX_PRIMITIVE_SOFTMAX:
        return merge_rows(&p->softmax.rows, p->softmax.length * qx_type_size(p->softmax.out_type),
                          p->softmax.length * qx_type_size(p->softmax.in_type), samples, strides);
    case QX_PRIMITIVE_NORM:
        return merge_rows(&p->norm.rows, 2 * p->norm.length, 2 * p->norm.length, samples, strides);
    case QX_PRIMITIVE_MAP:
        return merge_map(&p->map, samples, strides);
    case QX_PRIMITIVE_MATMUL:
        return merge_matmul(&p->matmul, samples, strides);
    case QX_PRIMITIVE_ROUTINE:
        p->routine.samples = samples;
        return true;
    case QX_PRIMITIVE_ATTENTION:
    case QX_PRIMITIVE_KINDS:
        break;
    }
    return false;
}

void qx_merge_samples(qx_primitive *primitive)
{
    qx_primitive merged = *primitive;
    if (merged.samples > 1 && merge(&merged)) {
        merged.samples = 1;
        *primitive = merged;
    }
}
