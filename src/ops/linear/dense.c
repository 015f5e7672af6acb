/* FULLY_CONNECTED and BATCH_MATMUL (section 6.2). */
#include "ops/linear/linear.h"
#include "ops/linear/matrix.h"
#include "ops/quantization.h"

static qx_status check_shuffled(const qx_node *node)
{
    const qx_tensor *in = qx_input(node, 0), *out = qx_output(node);
    QX_TRY(qx_expect_type(in, QX_TYPE_BIT(QX_UINT8), "input", node->why));
    QX_TRY(qx_expect_type(out, QX_INT16_BIT, "output", node->why));
    if (in->zero_point != 128 || qx_input(node, 1)->zero_point != 128 || out->zero_point)
        return QX_FAIL(node->why, QX_INVALID,
                       "shuffled weights need zero points of 128, and 0 for the output");
    return qx_expect_type(qx_output_at(node, 1), QX_TYPE_BIT(QX_UINT8), "output 1", node->why);
}

static qx_status check_blockwise(const qx_node *node)
{
    const qx_tensor *bias = qx_input(node, 2);
    QX_TRY(qx_expect_type(qx_input(node, 0), QX_FLOAT32_BIT, "the input of blockwise weights",
                          node->why));
    QX_TRY(qx_expect_type(qx_output(node), QX_FLOAT32_BIT, "output", node->why));
    return bias ? qx_expect_type(bias, QX_FLOAT32_BIT, "bias", node->why) : QX_OK;
}

static qx_status check_fully_connected(const qx_node *node)
{
    size_t shuffled = qx_option_size(node, "weights_format");
    if (node->def->output_count != 1 + shuffled)
        return QX_FAIL(node->why, QX_INVALID, "it has %zu outputs, expected %zu",
                       node->def->output_count, 1 + shuffled);
    if (shuffled)
        QX_TRY(check_shuffled(node));
    if (qx_is_blockwise(node, 1))
        return check_blockwise(node);
    unsigned wide = QX_INT16_BIT;
    unsigned outputs = qx_input(node, 0)->type == QX_UINT8 ? wide : 0;
    return qx_check_linear(
        node, 0, 2,
        (qx_linear_extras){
            .weights = wide, .outputs = outputs, .int2 = true, .weight_zero_point = true});
}

/* Gives it the geometry of dense matrices. Weights with one scale keep their zero point. */
static void make_dense(qx_linear *linear, size_t rows, size_t depth)
{
    const qx_tensor *weights = linear->weight_tensor;
    linear->conv = qx_dense_conv(rows, depth, linear->conv.channels);
    if (linear->in_tensor->type != QX_FLOAT32 && !weights->channel_scales)
        linear->conv.weight_zero = weights->zero_point;
    linear->is_matrix = true;
    linear->runs = rows;
    linear->tail = qx_hybrid_tail(depth);
    linear->widens_input = false; /* there is no padding */
}

/* Turns bytes [a][b][c][16] into [a][c][b][16], and flips their top bits. */
static void swap_blocks(qx_program *program, qx_operand to, qx_operand from, size_t a, size_t b,
                        size_t c)
{
    uint8_t *table = qx_program_alloc(program, 256, 1);
    for (unsigned i = 0; table && i < 256; i++)
        table[i] = (uint8_t)(i ^ 0x80);
    qx_view in = qx_dense_view(QX_UINT8, &(qx_shape){4, {a, b, c, 16}}, from);
    in = qx_view_permute(&in, (const size_t[]){0, 2, 1, 3});
    qx_view out = qx_dense_view(QX_UINT8, &in.shape, to);
    qx_emit_lookup(program, table, &out, &in);
}

/* Shuffled weights are int8 in blocks of 4 rows and 16 columns. The second output is the input in
 * the same form. */
static qx_status unshuffle(const qx_node *node, qx_linear *linear)
{
    size_t rows = linear->runs, depth = linear->conv.depth, channels = linear->conv.channels;
    if (channels % 4 || depth % 16)
        return QX_FAIL(node->why, QX_INVALID, "weights of shape %s are not whole 4 x 16 blocks",
                       qx_shape_text(&linear->weight_tensor->shape).text);
    const qx_node second = qx_node_at_output(node, 1);
    qx_view workspace;
    QX_TRY(qx_place_output(&second, &linear->in_tensor->shape, &workspace));
    swap_blocks(node->program, workspace.place, linear->in, 1, rows, depth / 16);
    qx_operand plain = qx_program_temporary(node->program, channels * depth);
    swap_blocks(node->program, plain, linear->weights, channels / 4, depth / 16, 4);
    linear->weights = plain;
    return QX_OK;
}

static qx_status lower_fully_connected(const qx_node *node)
{
    const qx_tensor *in = qx_input(node, 0), *weights = qx_input(node, 1);
    QX_TRY(qx_expect_rank(weights, 2, "weights", node->why));
    size_t channels = weights->shape.dims[0], depth = weights->shape.dims[1];
    size_t elements = qx_shape_elements(&in->shape), rank = in->shape.rank;
    bool keep_dims = qx_option_size(node, "keep_dims");
    if (!depth || elements % depth || (keep_dims && (!rank || in->shape.dims[rank - 1] != depth)))
        return qx_fail_weights(node, 0);

    size_t rows = elements / depth;
    qx_shape shape = keep_dims ? in->shape : (qx_shape){2, {rows}};
    shape.dims[shape.rank - 1] = channels;
    qx_view out;
    qx_linear linear;
    QX_TRY(qx_place_output(node, &shape, &out));
    QX_TRY(qx_start_linear(node, 0, 2, 0, &linear));
    make_dense(&linear, rows, depth);
    linear.out = out.place;
    linear.ratio = qx_dense_ratio(node);
    linear.keeps_infinities = weights->type != QX_FLOAT32;
    if (qx_option_size(node, "weights_format"))
        QX_TRY(unshuffle(node, &linear));
    if (qx_has_sparse_weights(node) && linear.asymmetric)
        linear.scaling = weights->channel_scales ? QX_HYBRID_SPARSE_CHANNELS : QX_HYBRID_SPARSE;
    qx_count_macs(node, &shape, depth);
    qx_quantized_weights blocks;
    if (qx_is_blockwise(node, 1)) {
        QX_TRY(qx_input_weights(node, 1, &blocks));
        if (!qx_program_is_constant(node->program, blocks.value.place))
            return QX_FAIL(node->why, QX_UNSUPPORTED, "blockwise weights must be constant");
        linear.quantized = &blocks;
        linear.asymmetric = true;
        linear.scaling = QX_HYBRID_JOINT_SCALE;
    }
    return qx_emit_linear(node, &linear);
}

static qx_status check_batch_matmul(const qx_node *node)
{
    const qx_tensor *a = qx_input(node, 0), *b = qx_input(node, 1);
    unsigned wide = QX_INT16_BIT, own = QX_TYPE_BIT(a->type);
    QX_TRY(qx_expect_type(a, QX_INT8_BIT | wide | QX_FLOAT32_BIT, "input", node->why));
    QX_TRY(qx_expect_type(b, own | QX_INT8_BIT, "weights", node->why));
    if (a->type == QX_INT8 && qx_output(node)->type == QX_INT32) {
        QX_TRY(qx_expect_symmetric(node, a, "input"));
        return qx_expect_symmetric(node, b, "weights");
    }
    if (a->type != QX_FLOAT32)
        QX_TRY(qx_expect_quantized(b, QX_8_OR_16_BIT, "weights", node->why));
    return qx_check_linear(node, 0, 2,
                           (qx_linear_extras){.weights = wide, .weight_zero_point = true});
}

static qx_shape batch_axes(const qx_shape *shape)
{
    qx_shape batch = *shape;
    batch.rank -= 2;
    return batch;
}

/* Where a view's matrices lie densely, with one for each of the output's. */
static qx_status spread(const qx_node *node, const qx_view *view, qx_shape shape, qx_operand *place)
{
    memcpy(&shape.dims[shape.rank - 2], &view->shape.dims[view->shape.rank - 2],
           2 * sizeof *shape.dims);
    QX_TRY(qx_check_size(view->type, &shape, node->why));
    if (qx_shape_elements(&shape) == qx_shape_elements(&view->shape)) {
        *place = qx_densify(node->program, view);
        return QX_OK;
    }
    qx_view copy = qx_temporary_view(node->program, view->type, &shape);
    qx_emit_copy(node->program, &copy, view);
    *place = copy.place;
    return QX_OK;
}

/* The matmul primitive reads an operand that is broadcast where it is. */
static qx_status emit_broadcast_matmul(const qx_node *node, qx_linear *linear, const qx_view *a,
                                       const qx_view *b, const qx_view *out)
{
    qx_view results = *out, rows = qx_dense_view(a->type, &a->shape, qx_densify(node->program, a));
    qx_shape weight_axes = batch_axes(&b->shape);
    qx_view matrices = qx_dense_view(b->type, &weight_axes, b->place);
    results.shape = batch_axes(&out->shape);
    rows.shape = batch_axes(&a->shape);
    qx_walk batches =
        qx_broadcast_walk(&results.shape, (const qx_view *[]){&results, &rows, &matrices});
    linear->in = rows.place;
    linear->conv.x.in = linear->conv.x.out = a->shape.dims[a->shape.rank - 2];
    qx_emit_matmul(node->program, linear, &batches, qx_shape_elements(&weight_axes));
    return QX_OK;
}

static qx_status lower_batch_matmul(const qx_node *node)
{
    qx_view a = qx_input_view(node, 0), b = qx_input_view(node, 1), out;
    if (a.shape.rank < 2 || b.shape.rank < 2)
        return qx_fail_weights(node, 0);
    if (qx_option_size(node, "adj_x"))
        a = qx_view_axis_last(&a, a.shape.rank - 2);
    size_t adj_y = qx_option_size(node, "adj_y"), channel_axis = b.shape.rank - 1 - adj_y;
    size_t rows = a.shape.dims[a.shape.rank - 2], depth = a.shape.dims[a.shape.rank - 1];
    size_t channels = b.shape.dims[channel_axis];
    if (b.shape.dims[b.shape.rank - 2 + adj_y] != depth)
        return qx_fail_weights(node, 0);

    qx_shape a_batch = batch_axes(&a.shape), b_batch = batch_axes(&b.shape), shape;
    QX_TRY(qx_broadcast_shape(&a_batch, &b_batch, &shape, node->why));
    size_t batch = qx_shape_elements(&shape);
    shape.dims[shape.rank++] = rows;
    shape.dims[shape.rank++] = channels;
    QX_TRY(qx_place_output(node, &shape, &out));
    if (!depth || !qx_shape_elements(&shape)) {
        bool offset = out.type == QX_INT8;
        qx_emit_fill(node->program, &out, offset ? qx_output(node)->zero_point : 0);
        return QX_OK;
    }

    qx_linear linear;
    qx_conv *conv = &linear.conv;
    QX_TRY(qx_start_linear(node, 0, 2, channel_axis, &linear));
    make_dense(&linear, batch * rows, depth);
    linear.keeps_infinities = true;
    if (linear.asymmetric)
        linear.scaling = QX_HYBRID_FLOAT_OFFSET;
    if (a.type == b.type)
        linear.ratio = node->arithmetic->matmul_ratio;
    if (!adj_y) {
        conv->weights.channel = 1;
        conv->weights.element = channels;
    }
    linear.out = out.place;
    qx_count_macs(node, &shape, depth);
    if (qx_shape_elements(&b_batch) > 1 && qx_is_one_matmul(node->program, &linear))
        return emit_broadcast_matmul(node, &linear, &a, &b, &out);

    QX_TRY(spread(node, &a, shape, &linear.in));
    if (qx_shape_elements(&b_batch) > 1) {
        QX_TRY(spread(node, &b, shape, &linear.weights));
        conv->batch = batch;
        conv->x.in = conv->x.out = rows;
        conv->in.batch = rows * depth;
        conv->out.batch = rows * channels;
        conv->weights.batch = depth * channels;
    }

    /* An int32 output is the GEMM of the stored values. */
    const qx_tensor stored = {.type = QX_INT8};
    if (out.type == QX_INT32) {
        linear.in_tensor = &stored;
        conv->weight_zero = 0;
    }
    return qx_emit_linear(node, &linear);
}

static const qx_option_spec fully_connected_options[] = {
    QX_ACTIVATION_OPTION,        QX_RANGE_OPTION(0, 1, "weights_format"),
    QX_FLAG_OPTION("keep_dims"), QX_FLAG_OPTION("asymmetric_inputs"),
    QX_ACCUMULATOR_OPTION,       {0}};

static const qx_option_spec batch_matmul_options[] = {
    QX_FLAG_OPTION("adj_x"), QX_FLAG_OPTION("adj_y"), QX_FLAG_OPTION("asymmetric_inputs"), {0}};

const qx_op_def qx_op_fully_connected = {
    .name = "FULLY_CONNECTED",
    .required_inputs = 2,
    .most_inputs = 3,
    .outputs = QX_ANY_OUTPUTS,
    .blockwise_inputs = 1 << 1,
    .options = fully_connected_options,
    .check = check_fully_connected,
    .lower = lower_fully_connected,
};

const qx_op_def qx_op_batch_matmul = {
    .name = "BATCH_MATMUL",
    .required_inputs = 2,
    .most_inputs = 2,
    .options = batch_matmul_options,
    .check = check_batch_matmul,
    .lower = lower_batch_matmul,
};
