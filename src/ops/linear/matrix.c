#include "ops/linear/matrix.h"

#include "ops/requantize.h"

qx_conv qx_dense_conv(size_t rows, size_t depth, size_t channels)
{
    return (qx_conv){
        .batch = 1,
        .groups = 1,
        .depth = depth,
        .channels = channels,
        .y = {1, 1, 1, 1, 1, 0},
        .x = {rows, rows, 1, 1, 1, 0},
        .in.pixel = depth,
        .out.pixel = channels,
        .weights = {.channel = depth, .element = 1},
    };
}

/* Gives a view the batch axes of `whole`, before its own last `inner` axes. */
static qx_view with_batch(const qx_view *view, size_t inner, const qx_shape *whole)
{
    size_t batch = whole->rank - 2, missing = batch + inner - view->shape.rank;
    qx_view wide = {
        .place = view->place, .type = view->type, .shape = {batch + inner, {0}}, .strides = {0}};
    for (size_t i = 0; i < wide.shape.rank; i++) {
        wide.shape.dims[i] = i < batch ? whole->dims[i] : view->shape.dims[i - missing];
        wide.strides[i] = i < missing ? 0 : view->strides[i - missing];
    }
    return wide;
}

/* Whether one stride steps through all the axes before the last `inner`; and if so, which. */
static bool batch_stride(const qx_view *view, size_t inner, size_t *stride)
{
    qx_walk walk = {.rank = view->shape.rank - inner};
    memcpy(walk.dims, view->shape.dims, sizeof walk.dims);
    memcpy(walk.strides[0], view->strides, sizeof view->strides);
    qx_walk_simplify(&walk);
    *stride = walk.dims[0] > 1 ? (size_t)walk.strides[0][0] : 0;
    return walk.rank == 1;
}

/* A view that has one batch stride and, if asked, consecutive columns: the one given, or else a
 * dense one to copy to or from. */
static qx_view conform(qx_program *program, const qx_view *view, size_t inner, bool columns,
                       size_t *stride)
{
    if (batch_stride(view, inner, stride) && (!columns || qx_has_consecutive_columns(view)))
        return *view;
    qx_view dense = qx_temporary_view(program, view->type, &view->shape);
    batch_stride(&dense, inner, stride);
    return dense;
}

static qx_view conform_input(qx_program *program, const qx_view *view, size_t inner, bool columns,
                             const qx_shape *whole, size_t *stride)
{
    qx_view wide = with_batch(view, inner, whole),
            conformed = conform(program, &wide, inner, columns, stride);
    qx_deliver(program, &conformed, &wide);
    return conformed;
}

void qx_emit_integer_gemm(qx_program *program, qx_view out, qx_view a, int32_t a_zero, qx_view b,
                          int32_t b_zero, qx_operand bias, const qx_stage *stage)
{
    size_t elements = qx_shape_elements(&out.shape), row = out.shape.rank - 2, col = row + 1;
    if (!elements)
        return;
    size_t rows = out.shape.dims[row], cols = out.shape.dims[col];
    if (!a.shape.dims[a.shape.rank - 1]) { /* a depth of 0 gives what one term of 0 * 0 does */
        qx_operand zero = qx_program_constant(program, &(uint8_t){0}, 1);
        a = (qx_view){.place = zero, .type = a.type, .shape = {2, {rows, 1}}, .strides = {0}};
        b = (qx_view){.place = zero, .type = b.type, .shape = {2, {1, cols}}, .strides = {0}};
        a_zero = b_zero = 0;
    }

    qx_conv conv = qx_dense_conv(rows, a.shape.dims[a.shape.rank - 1], cols);
    a = conform_input(program, &a, 2, true, &out.shape, &conv.in.batch);
    b = conform_input(program, &b, 2, false, &out.shape, &conv.weights.batch);
    qx_view target = conform(program, &out, 2, true, &conv.out.batch);
    conv.batch = elements / rows / cols;
    conv.in.pixel = (size_t)a.strides[row];
    conv.out.pixel = (size_t)target.strides[row];
    conv.weights.element = (size_t)b.strides[row];
    conv.weights.channel = (size_t)b.strides[col];
    conv.in_type = a.type;
    conv.weight_type = b.type;
    conv.in_zero = a_zero;
    conv.weight_zero = b_zero;
    conv.has_bias = bias.buffer;
    conv.stage = *stage;
    qx_emit_staged(program, &(qx_step){.primitive = {.kind = QX_PRIMITIVE_CONV, .conv = conv},
                                       .operands = {target.place, a.place, b.place, bias}});
    qx_deliver(program, &out, &target);
}

static qx_view as_matrix(qx_view view)
{
    if (view.shape.rank < 2)
        view = (qx_view){.place = view.place,
                         .type = view.type,
                         .shape = {2, {1, qx_shape_elements(&view.shape)}},
                         .strides = {0, view.strides[0]}};
    return view;
}

void qx_emit_finish(qx_program *program, qx_view out, qx_view accumulators, const qx_terms *terms,
                    const qx_stage *stage)
{
    size_t elements = qx_shape_elements(&out.shape);
    if (!elements)
        return;
    if (!terms->bias.buffer && !terms->col_factor && !terms->row_factor && !stage->per_channel) {
        qx_emit_map(program, (qx_map){.kind = QX_MAP_REQUANTIZE, .binary.stage = *stage}, &out,
                    &accumulators, NULL);
        return;
    }

    out = as_matrix(out);
    accumulators = as_matrix(accumulators);
    size_t row = out.shape.rank - 2;
    qx_finish finish = {.rows = out.shape.dims[row],
                        .cols = out.shape.dims[row + 1],
                        .has_bias = terms->bias.buffer,
                        .col_factor = terms->col_factor,
                        .row_factor = terms->row_factor,
                        .constant = terms->constant,
                        .stage = *stage};
    finish.batch = elements / finish.rows / finish.cols;
    accumulators = conform_input(program, &accumulators, 2, true, &out.shape, &finish.in.batch);
    qx_view target = conform(program, &out, 2, true, &finish.out.batch);
    finish.in.row = (size_t)accumulators.strides[row];
    finish.out.row = (size_t)target.strides[row];
    qx_step step = {.operands = {target.place, accumulators.place, terms->bias}};
    if (terms->col_factor)
        step.operands[3] =
            conform_input(program, &terms->cols, 1, true, &out.shape, &finish.col_batch).place;
    if (terms->row_factor)
        step.operands[4] =
            conform_input(program, &terms->rows, 1, true, &out.shape, &finish.row_batch).place;
    step.primitive = (qx_primitive){.kind = QX_PRIMITIVE_FINISH, .finish = finish};
    qx_emit_staged(program, &step);
    qx_deliver(program, &out, &target);
}
