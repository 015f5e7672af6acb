/* RESIZE_NEAREST_NEIGHBOR and RESIZE_BILINEAR (section 6.6). Positions and weights are tables. */
#include "primitives/routines/resize.h"
#include "ops/constant.h"
#include "ops/movement/gather.h"
#include "ops/routine.h"

enum { ONE = 1 << QX_RESIZE_BITS };

/* How one axis is sampled: output i is near input i * from / to. */
typedef struct {
    size_t in, out, from, to;
    bool corners, centres;
} sampling;

static sampling sampling_of(const qx_node *node, size_t in, size_t out)
{
    bool corners = qx_option_size(node, "align_corners"), inset = corners && out > 1;
    return (sampling){.in = in,
                      .out = out,
                      .from = in - inset,
                      .to = out - inset,
                      .corners = corners,
                      .centres = qx_option_size(node, "half_pixel_centers")};
}

static qx_status resized_shape(const qx_node *node, qx_shape *shape)
{
    const qx_tensor *in = qx_input(node, 0);
    QX_TRY(qx_expect_rank(in, 4, "input", node->why));
    *shape = in->shape;
    if (!shape->dims[1] || !shape->dims[2])
        return QX_FAIL(node->why, QX_INVALID, "input has shape %s, which has no pixels",
                       qx_shape_text(shape).text);
    QX_TRY(qx_input_sizes(node, 1, "size", 1, &shape->dims[1], 2));
    if (qx_size_mul(qx_shape_elements(shape), qx_type_size(in->type)) > INT32_MAX)
        return QX_FAIL(node->why, QX_UNSUPPORTED, "shape %s is too large",
                       qx_shape_text(shape).text);
    return qx_shape_check(shape, node->why);
}

static uint32_t index_within(const sampling *axis, int64_t index)
{
    return (uint32_t)qx_clamp(index, 0, (int32_t)axis->in - 1);
}

/* Makes a constant vector, for the caller to fill in. */
static void *make_table(const qx_node *node, qx_type type, size_t count, qx_view *view)
{
    *view = qx_dense_view(type, &(qx_shape){1, {count}}, (qx_operand){0});
    return qx_new_table(node->program, count, qx_type_size(type), &view->place);
}

/* Replaces an image by the rows or columns that `indices` lists. */
static qx_status pick(const qx_node *node, qx_view *image, size_t axis, const qx_view *indices)
{
    qx_gather gather = qx_gather_along(image, axis, indices);
    image->shape.dims[axis] = gather.count;
    return qx_emit_gather(node, &gather, &image->place);
}

static qx_status lower_nearest(const qx_node *node)
{
    qx_view image = qx_input_view(node, 0), indices;
    qx_shape shape;
    QX_TRY(resized_shape(node, &shape));

    /* Columns cost more than rows, so they are picked while there are fewer rows. */
    size_t first = shape.dims[1] < image.shape.dims[1] ? 1 : 2;
    for (size_t turn = 0; turn < 2 && qx_shape_elements(&shape); turn++) {
        size_t axis = turn ? 3 - first : first;
        sampling along = sampling_of(node, image.shape.dims[axis], shape.dims[axis]);
        uint32_t *sources = make_table(node, QX_INT32, along.out, &indices);
        bool moves = along.in != along.out;
        for (size_t i = 0; sources && i < along.out; i++) {
            float at =
                ((float)i + (along.centres ? 0.5F : 0)) * ((float)along.from / (float)along.to);
            sources[i] = index_within(&along, (int64_t)(along.corners ? roundf(at) : at));
            moves |= sources[i] != i;
        }
        if (moves)
            QX_TRY(pick(node, &image, axis, &indices));
    }
    return qx_alias_output(node, &shape, image.place);
}

/* The two inputs between which an output lies, and the weight of the second. */
typedef struct {
    uint32_t low, high;
    float weight;
} neighbours;

static neighbours neighbours_of(const qx_node *node, const sampling *axis, size_t i)
{
    neighbours n;
    if (qx_type_in(qx_output(node)->type, QX_INT8_BIT | QX_INT16_BIT)) {
        int64_t step = (int64_t)((ONE * (uint64_t)axis->from + axis->to / 2) / axis->to);
        int64_t at = (int64_t)i * step + (axis->centres ? step / 2 - ONE / 2 : 0);
        n.low = index_within(axis, at / ONE);
        n.high = index_within(axis, (at + ONE - 1) / ONE);
        n.weight = n.low == n.high ? 0 : (float)(at % ONE) / ONE;
        return n;
    }
    float offset = axis->centres ? 0.5F : 0, step = (float)axis->from / (float)axis->to;
    float at = ((float)i + offset) * step - offset;
    n.low = index_within(axis, (int64_t)floorf(at));
    n.high = index_within(axis, (int64_t)ceilf(at));
    n.weight = at - (float)n.low;
    return n;
}

/* How many binary places an axis's weights have; very many if more than QX_RESIZE_BITS. */
static uint32_t weight_bits(const qx_node *node, const sampling *axis)
{
    uint32_t bits = 0;
    for (size_t i = 0; i < axis->out; i++) {
        float weight = neighbours_of(node, axis, i).weight;
        while (weight * (float)(1 << bits) != floorf(weight * (float)(1 << bits)))
            if (++bits > QX_RESIZE_BITS)
                return 2 * QX_RESIZE_BITS;
    }
    return bits;
}

/* Chooses the cheapest accumulators that are exact, and the binary places of each axis's weights.
 */
static qx_resize_arithmetic choose_arithmetic(const qx_node *node, const sampling *y,
                                              const sampling *x, uint32_t *y_bits, uint32_t *x_bits)
{
    qx_type type = qx_output(node)->type;
    uint32_t across = weight_bits(node, x), bits = across + weight_bits(node, y);
    *y_bits = *x_bits = QX_RESIZE_BITS;

    /* No binary32 term of a uint8 sum is rounded if it has 10 integer bits and 14 fraction bits. */
    if (type == QX_FLOAT32 || (type == QX_UINT8 && bits > 14))
        return QX_RESIZE_FLOAT;
    if (type == QX_INT16 || bits > 8)
        return type == QX_INT16 ? QX_RESIZE_64 : QX_RESIZE_32;
    *x_bits = across;
    *y_bits = 8 - across;
    return QX_RESIZE_16;
}

/* A weight as a routine takes it: a float's bits, or in units of 2^-bits. */
static int32_t stored_weight(neighbours n, bool is_float, uint32_t bits)
{
    if (is_float)
        return (int32_t)qx_bits_of(n.weight);
    return n.low == n.high ? 0 : (int32_t)(n.weight * (float)(1 << bits));
}

static qx_status check_bilinear(const qx_node *node)
{
    if (qx_option_size(node, "align_corners") && qx_option_size(node, "half_pixel_centers"))
        return QX_FAIL(node->why, QX_INVALID, "align_corners and half_pixel_centers are both set");
    QX_TRY(qx_expect_type(qx_input(node, 0), QX_8_OR_16_BIT | QX_FLOAT32_BIT, "input", node->why));
    return qx_check_movement(node);
}

/* The tables that the routines of resize.h read, and the neighbours that are gathered. */
typedef struct {
    qx_view columns, weights, rows;
} resize_tables;

/* Also chooses the accumulators, and fills in those fields of `args`. */
static qx_status tabulate(const qx_node *node, const sampling *y, const sampling *x,
                          size_t channels, qx_resize_args *args, resize_tables *tables)
{
    /* These come first so that the limit on memory bounds the time of choose_arithmetic(). */
    uint32_t *column = make_table(node, QX_INT32, 2 * x->out, &tables->columns);
    int32_t *row = make_table(node, QX_INT32, qx_size_mul(3, y->out), &tables->rows);
    if (!column || !row)
        return QX_FAIL_MEMORY(node->why);
    args->arithmetic = choose_arithmetic(node, y, x, &args->y_bits, &args->x_bits);
    bool is_float = args->arithmetic == QX_RESIZE_FLOAT;
    qx_type type = is_float ? QX_INT32 : QX_INT16;
    void *weight = make_table(node, type, x->out * channels, &tables->weights);
    if (!weight)
        return QX_FAIL_MEMORY(node->why);
    for (size_t i = 0; i < x->out; i++) {
        neighbours n = neighbours_of(node, x, i);
        column[i] = n.low;
        column[x->out + i] = n.high;
        for (size_t c = 0; c < channels; c++)
            qx_store(weight, i * channels + c, type, stored_weight(n, is_float, args->x_bits));
    }
    for (size_t i = 0; i < y->out; i++, row += 3) {
        neighbours n = neighbours_of(node, y, i);
        row[0] = (int32_t)n.low;
        row[1] = (int32_t)n.high;
        row[2] = stored_weight(n, is_float, args->y_bits);
    }
    return QX_OK;
}

/* Gathering each output column's two neighbours first leaves arithmetic on whole rows, which is in
 * full vectors however few the channels are. */
static qx_status lower_bilinear(const qx_node *node)
{
    qx_view image = qx_input_view(node, 0), out;
    qx_shape shape;
    QX_TRY(resized_shape(node, &shape));
    if (qx_shape_equal(&shape, &image.shape) || !qx_shape_elements(&shape))
        return qx_alias_output(node, &shape, image.place);
    QX_TRY(qx_place_output(node, &shape, &out));

    sampling y = sampling_of(node, image.shape.dims[1], shape.dims[1]);
    sampling x = sampling_of(node, image.shape.dims[2], shape.dims[2]);
    size_t length = x.out * shape.dims[3];
    qx_resize_args args = {.type = image.type,
                           .length = (uint32_t)length,
                           .in_height = (uint32_t)y.in,
                           .out_height = (uint32_t)y.out,
                           .flip = image.type == QX_INT8 ? 0x80 : 0};
    resize_tables tables;
    QX_TRY(tabulate(node, &y, &x, shape.dims[3], &args, &tables));
    QX_TRY(pick(node, &image, 2, &tables.columns));

    if (args.arithmetic != QX_RESIZE_FLOAT) {
        qx_routine across = {QX_ROUTINE(resize_across, &args), .rows = shape.dims[0] * y.in,
                             .cols = length, .grain = 4};
        qx_operand pairs = image.place;
        size_t bytes = qx_size_mul(length, args.arithmetic == QX_RESIZE_16 ? 2 : 4);
        image.place = qx_program_temporary(node->program, qx_size_mul(across.rows, bytes));
        QX_TRY(
            qx_emit_routine(node, across, QX_OPERANDS(image.place, pairs, tables.weights.place)));
    } else if (image.type == QX_UINT8) {
        qx_view pairs = qx_dense_view(QX_UINT8, &image.shape, image.place);
        image = qx_temporary_view(node->program, QX_FLOAT32, &pairs.shape);
        qx_map widen = {.kind = QX_MAP_DEQUANTIZE, .affine = {.scale = 1}};
        qx_emit_map(node->program, widen, &image, &pairs, NULL);
    }
    qx_routine down = {QX_ROUTINE(resize_down, &args), .rows = shape.dims[0] * y.out,
                       .cols = length, .grain = 4};
    return qx_emit_routine(
        node, down, QX_OPERANDS(out.place, image.place, tables.rows.place, tables.weights.place));
}

static const qx_option_spec options[] = {
    QX_FLAG_OPTION("align_corners"), QX_FLAG_OPTION("half_pixel_centers"), {0}};

const qx_op_def qx_op_resize_nearest_neighbor = {
    .name = "RESIZE_NEAREST_NEIGHBOR",
    .required_inputs = 2,
    .most_inputs = 2,
    .known_inputs = 1 << 1,
    .options = options,
    .check = qx_check_movement,
    .lower = lower_nearest,
};

const qx_op_def qx_op_resize_bilinear = {
    .name = "RESIZE_BILINEAR",
    .required_inputs = 2,
    .most_inputs = 2,
    .known_inputs = 1 << 1,
    .options = options,
    .check = check_bilinear,
    .lower = lower_bilinear,
};
