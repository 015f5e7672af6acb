#include "primitives/samples.h"

/* Whether samples `step` bytes apart continue an axis of `count` items that are *stride elements
 * apart. An axis of one item takes any stride. */
static bool extend(size_t count, size_t *stride, size_t element_bytes, size_t step)
{
    if (count == 1)
        *stride = step / element_bytes;
    return count * *stride * element_bytes == step;
}

static bool merge_conv(qx_conv *c, size_t samples, const size_t *steps)
{
    size_t count = c->batch;
    size_t weight_bytes = qx_max(1, qx_type_size(c->weight_type)); /* int4 has no step */
    c->batch *= samples;
    return extend(count, &c->out.batch, qx_type_size(c->stage.type), steps[0]) &&
           extend(count, &c->in.batch, qx_type_size(c->in_type), steps[1]) &&
           extend(count, &c->weights.batch, weight_bytes, steps[2]) && !steps[3] &&
           (!c->residual.present || steps[QX_OPERAND_RESIDUAL] == steps[0]);
}

static bool merge_pooling(qx_pooling *p, size_t samples, const size_t *steps)
{
    size_t count = p->batch, bytes = qx_type_size(p->type);
    p->batch *= samples;
    return extend(count, &p->out.batch, bytes, steps[0]) &&
           extend(count, &p->in.batch, bytes, steps[1]);
}

static bool merge_finish(qx_finish *f, size_t samples, const size_t *steps)
{
    size_t count = f->batch;
    f->batch *= samples;
    return extend(count, &f->out.batch, qx_type_size(f->stage.type), steps[0]) &&
           extend(count, &f->in.batch, 4, steps[1]) && !steps[2] &&
           (!f->col_factor || extend(count, &f->col_batch, 4, steps[3])) &&
           (!f->row_factor || extend(count, &f->row_batch, 4, steps[4]));
}

/* For dense rows of the given sizes in bytes, and no other input that varies. */
static bool merge_rows(size_t *rows, size_t out_bytes, size_t in_bytes, size_t samples,
                       const size_t *steps)
{
    size_t count = *rows;
    *rows *= samples;
    return steps[0] == count * out_bytes && steps[1] == count * in_bytes && !steps[2] && !steps[3];
}

static bool merge_map(qx_map *map, size_t samples, const size_t *steps)
{
    qx_walk *walk = &map->walk;
    if (walk->rank == QX_MAX_RANK)
        return false;
    memmove(walk->dims + 1, walk->dims, walk->rank * sizeof *walk->dims);
    walk->dims[0] = samples;
    for (size_t k = 0; k < QX_COUNT(walk->strides); k++) {
        ptrdiff_t *strides = walk->strides[k];
        size_t bytes = qx_map_element_size(map, k);
        if (bytes && steps[k] % bytes)
            return false;
        memmove(strides + 1, strides, walk->rank * sizeof *strides);

        /* An absent input must not stop two axes from merging. */
        strides[0] = bytes ? (ptrdiff_t)(steps[k] / bytes) : strides[1] * (ptrdiff_t)walk->dims[1];
    }
    walk->rank++;
    qx_walk_simplify(walk);
    return true;
}

static bool merge(qx_primitive *p)
{
    size_t samples = p->samples;
    const size_t *steps = p->sample_strides;
    switch (p->kind) {
    case QX_PRIMITIVE_CONV:
        return merge_conv(&p->conv, samples, steps);
    case QX_PRIMITIVE_POOLING:
        return merge_pooling(&p->pooling, samples, steps);
    case QX_PRIMITIVE_REDUCE:
        return merge_rows(&p->reduce.outer, p->reduce.inner * qx_type_size(p->reduce.stage.type),
                          p->reduce.length * p->reduce.inner * qx_type_size(p->reduce.type),
                          samples, steps);
    case QX_PRIMITIVE_FINISH:
        return merge_finish(&p->finish, samples, steps);
    case QX_PRIMITIVE_SOFTMAX:
        return merge_rows(&p->softmax.rows, p->softmax.length * qx_type_size(p->softmax.out_type),
                          p->softmax.length * qx_type_size(p->softmax.in_type), samples, steps);
    case QX_PRIMITIVE_NORM:
        return merge_rows(&p->norm.rows, 2 * p->norm.length, 2 * p->norm.length, samples, steps);
    case QX_PRIMITIVE_MAP:
        return merge_map(&p->map, samples, steps);
    case QX_PRIMITIVE_ROUTINE:
        p->routine.samples = samples;
        return true;
    default:
        return false;
    }
}

void qx_merge_samples(qx_primitive *primitive)
{
    qx_primitive merged = *primitive;
    if (merged.samples > 1 && merge(&merged)) {
        merged.samples = 1;
        *primitive = merged;
    }
}
