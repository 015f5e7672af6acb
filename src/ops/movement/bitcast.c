/* BITCAST, which gives the same bytes another type. */
#include "ops/op.h"

static qx_status check(const qx_node *node)
{
    qx_type from = qx_input(node, 0)->type, to = qx_output(node)->type;
    if (!qx_type_size(from) || !qx_type_size(to))
        return QX_FAIL(node->why, QX_UNSUPPORTED, "%s is not a type of whole bytes",
                       qx_type_name(qx_type_size(from) ? to : from));
    return QX_OK;
}

/* An element becomes a new last axis of narrower ones, or the reverse. */
static qx_status lower(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0), out;
    qx_shape shape = in.shape;
    size_t from = qx_type_size(in.type), to = qx_type_size(qx_output(node)->type);
    if (from > to)
        QX_TRY(qx_insert_axis(&shape, shape.rank, from / to, node->why));
    if (from < to && (!shape.rank || shape.dims[--shape.rank] != to / from))
        return QX_FAIL(node->why, QX_INVALID, "input has shape %s, expected a last axis of %zu",
                       qx_shape_text(&in.shape).text, to / from);
    if (from >= to)
        return qx_alias_output(node, &shape, in.place);

    /* A device needs the wider elements aligned. */
    QX_TRY(qx_place_output(node, &shape, &out));
    out = qx_dense_view(in.type, &in.shape, out.place);
    qx_emit_copy(node->program, &out, &in);
    return QX_OK;
}

const qx_op_def qx_op_bitcast = {
    .name = "BITCAST",
    .required_inputs = 1,
    .most_inputs = 1,
    .check = check,
    .lower = lower,
};
