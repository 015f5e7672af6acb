#include "ops/movement/prefix.h"

#include "ops/constant.h"
#include "ops/elementwise/function.h"
#include "ops/routine.h"

/* A constant of the type and shape of `like`. */
static qx_view constant_like(const qx_node *node, const qx_view *like, const int64_t *values)
{
    qx_view view = *like;
    size_t count = qx_shape_elements(&like->shape);
    uint8_t *table = qx_new_table(node->program, count, qx_type_size(like->type), &view.place);
    for (size_t i = 0; table && i < count; i++)
        qx_put_wide(table, i, like->type, values[i]);
    return view;
}

/* Gives `a` where comparing x with the key has one of the outcomes, and `b` elsewhere. */
static qx_status choose(const qx_node *node, const qx_view *x, unsigned outcomes, int64_t key,
                        const qx_view *a, const qx_view *b, qx_view *chosen)
{
    qx_view scalar = constant_like(node, &(qx_view){.type = x->type}, &key), holds;
    QX_TRY(qx_emit_comparison(node, x, outcomes, &scalar, &holds));
    *chosen = qx_temporary_view(node->program, x->type, &x->shape);
    return qx_emit_select(node, chosen, &holds, a, b);
}

/* The length is clamped, since later steps run even after a check has failed. */
static qx_status bound_output(const qx_node *node, size_t axis, const qx_view *length)
{
    qx_value *out = qx_output_value(node);
    qx_view clamped = qx_temporary_view(node->program, QX_INT32, &length->shape);
    qx_function_args cast = qx_function_of(QX_FN_CAST);
    cast.low = 0;
    cast.high = (int64_t)out->tensor.shape.dims[axis];
    out->length = clamped.place;
    out->length_axis = axis;
    return qx_emit_function(node, cast, &clamped, length, NULL);
}

qx_status qx_bound_by_sizes(const qx_node *node, const qx_view *sizes)
{
    const qx_shape *shape = &qx_output(node)->shape;
    size_t axis = 0;
    while (axis + 1 < shape->rank && shape->dims[axis] == 1)
        axis++;
    qx_screen_args within = {.period = (uint32_t)shape->rank};
    int64_t least[QX_MAX_RANK] = {0};
    for (size_t k = 0; k < shape->rank; k++) {
        within.high[k] = (int64_t)shape->dims[k];
        least[k] = k == axis ? 0 : within.high[k];
    }
    qx_view given = qx_dense_view(sizes->type, &(qx_shape){1, {shape->rank}}, sizes->place);
    qx_view whole = constant_like(node, &given, within.high), resolved;
    qx_view needed = constant_like(node, &given, least);
    QX_TRY(choose(node, &given, QX_IS_EQUAL, -1, &whole, &given, &resolved));
    QX_TRY(qx_emit_screen(node, &resolved, within, "the slice is not within the input"));
    QX_TRY(qx_emit_refusal(node, &resolved, QX_IS_LESS, &needed,
                           "a size that arrives in a run can only shorten the first axis that is "
                           "longer than 1"));
    qx_view length = qx_view_slice(resolved, 0, axis, 1, 1);
    return bound_output(node, axis, &length);
}

qx_status qx_bound_by_end(const qx_node *node, const qx_view *end, size_t whole)
{
    /* An end that counts from the last entry is relative to the bound, and any other to `begin`. */
    int64_t bound = (int64_t)qx_output(node)->shape.dims[0], minus_begin = bound - (int64_t)whole;
    qx_view if_negative = constant_like(node, end, &bound), offset;
    qx_view otherwise = constant_like(node, end, &minus_begin);
    qx_view length = qx_temporary_view(node->program, end->type, &end->shape);
    QX_TRY(choose(node, end, QX_IS_LESS, 0, &if_negative, &otherwise, &offset));
    QX_TRY(qx_emit_function(node, qx_function_of(QX_FN_ADD), &length, end, &offset));
    return bound_output(node, 0, &length);
}
