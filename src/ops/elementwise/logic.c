/* Comparisons, the logical operators, and SELECT. */
#include "ops/elementwise/elementwise.h"

static qx_status check_comparison(const qx_node *node)
{
    QX_TRY(qx_check_elementwise_inputs(node));
    return qx_expect_type(qx_output(node), QX_BOOL_BIT, "output", node->why);
}

static qx_status compare(const qx_node *node, const qx_views *v)
{
    qx_function_args args = qx_function_of(QX_FN_COMPARE);
    args.outcomes = qx_elementwise_op_of(node)->outcomes;
    return qx_emit_function(node, args, &v->out, &v->a, &v->b);
}

bool qx_comparison_rescales(const qx_node *node)
{
    unsigned outcomes = qx_elementwise_op_of(node)->outcomes;
    bool is_not_equal = outcomes & QX_IS_UNORDERED;
    return qx_input(node, 0)->type != QX_INT16 || is_not_equal ||
           (outcomes == QX_IS_EQUAL && node->arithmetic->int16_equal_rescales);
}

/* Compares the values that the inputs stand for, rounded to 256ths. */
static qx_status compare_quantized(const qx_node *node, const qx_views *v)
{
    if (!qx_comparison_rescales(node))
        return compare(node, v);

    /* Scales of 1 and more abort the references. Very large ones are brought down together, by a
     * power of two, to where 256 times an int16 offset cannot overflow. */
    enum { MOST_EXPONENT = 6 };
    int exponent = 0;
    frexpf(fmaxf(qx_input(node, 0)->scale, qx_input(node, 1)->scale), &exponent);
    int excess = exponent > MOST_EXPONENT ? exponent - MOST_EXPONENT : 0;

    qx_views scaled = *v;
    qx_view widen = qx_scalar_view(node->program, QX_INT16, &(int16_t){256});
    for (size_t i = 0; i < 2; i++) {
        const qx_tensor *in = qx_input(node, i);
        qx_view *to = i ? &scaled.b : &scaled.a;
        qx_map map = {.kind = QX_MAP_MUL,
                      .binary = {.zero = {in->zero_point}, .stage = qx_plain_stage(QX_INT32)}};
        map.binary.stage.scaling = QX_SCALE_DOUBLE;
        map.binary.stage.multiplier = qx_quantize_multiplier(ldexp(in->scale, -excess));
        *to = qx_temporary_view(node->program, QX_INT32, &in->shape);
        qx_emit_map(node->program, map, to, i ? &v->b : &v->a, &widen);
    }
    return compare(node, &scaled);
}

static qx_status lower_not(const qx_node *node, const qx_views *v)
{
    qx_view no = qx_scalar_view(node->program, QX_BOOL, &(uint8_t){0});
    return compare(node, &(qx_views){.out = v->out, .a = v->a, .b = no});
}

static qx_status check_select(const qx_node *node)
{
    const qx_tensor *first = qx_input(node, 1);
    QX_TRY(qx_expect_type(qx_input(node, 0), QX_BOOL_BIT, "the condition", node->why));
    QX_TRY(qx_expect_type(first, QX_8_OR_16_BIT | QX_NUMBERS | QX_BOOL_BIT | QX_TYPE_BIT(QX_UINT32),
                          "second input", node->why));
    QX_TRY(qx_expect_type(qx_input(node, 2), QX_TYPE_BIT(first->type), "third input", node->why));
    QX_TRY(qx_expect_type(qx_output(node), QX_TYPE_BIT(first->type), "output", node->why));
    QX_TRY(qx_expect_not_rescaled(node, first, qx_output(node)));
    return qx_expect_not_rescaled(node, qx_input(node, 2), qx_output(node));
}

static qx_status choose(const qx_node *node, const qx_view *condition)
{
    qx_view a = qx_input_view(node, 1), b = qx_input_view(node, 2), out;
    qx_shape values, shape;
    QX_TRY(qx_broadcast_shape(&a.shape, &b.shape, &values, node->why));
    QX_TRY(qx_broadcast_shape(&condition->shape, &values, &shape, node->why));
    QX_TRY(qx_place_output(node, &shape, &out));
    return qx_emit_select(node, &out, condition, &a, &b);
}

static qx_status lower_select_v2(const qx_node *node)
{
    qx_view condition = qx_input_view(node, 0);
    return choose(node, &condition);
}

/* Does not broadcast, but that the condition may be a scalar, or a list along the first axis. */
static qx_status lower_select(const qx_node *node)
{
    qx_view condition = qx_input_view(node, 0);
    const qx_shape *a = &qx_input(node, 1)->shape, *b = &qx_input(node, 2)->shape;
    qx_shape *given = &condition.shape;
    if (qx_shape_elements(given) == 1 && qx_shape_elements(a) == 1 && qx_shape_elements(b) == 1)
        return choose(node, &condition);
    bool listed = given->rank == 1 && a->rank && given->dims[0] == a->dims[0];
    if (!qx_shape_equal(a, b) || (given->rank && !listed && !qx_shape_equal(given, a)))
        return QX_FAIL(node->why, QX_INVALID,
                       "a condition of shape %s cannot choose from %s and %s",
                       qx_shape_text(given).text, qx_shape_text(a).text, qx_shape_text(b).text);
    while (listed && given->rank < a->rank)
        given->dims[given->rank++] = 1;
    return choose(node, &condition);
}

/* clang-format off */
#define COMPARISON(op_name, more_types, true_if) \
    {.def = QX_CHECKED_DEF(op_name, 2, NULL, check_comparison), .function = QX_FN_COMPARE, \
     .plain_types = QX_NUMBERS | QX_INT16_BIT | (more_types), .quantized_types = QX_8_OR_16_BIT, \
     .plain = compare, .quantized = compare_quantized, .outcomes = (true_if)}
/* clang-format on */

const qx_elementwise_op qx_op_equal = COMPARISON("EQUAL", QX_BOOL_BIT, QX_IS_EQUAL);

const qx_elementwise_op qx_op_not_equal =
    COMPARISON("NOT_EQUAL", QX_BOOL_BIT, QX_IS_LESS | QX_IS_GREATER | QX_IS_UNORDERED);

const qx_elementwise_op qx_op_less = COMPARISON("LESS", 0, QX_IS_LESS);

const qx_elementwise_op qx_op_less_equal = COMPARISON("LESS_EQUAL", 0, QX_IS_LESS | QX_IS_EQUAL);

const qx_elementwise_op qx_op_greater = COMPARISON("GREATER", 0, QX_IS_GREATER);

const qx_elementwise_op qx_op_greater_equal =
    COMPARISON("GREATER_EQUAL", 0, QX_IS_GREATER | QX_IS_EQUAL);

const qx_elementwise_op qx_op_logical_and = {
    .def = QX_ELEMENTWISE_DEF("LOGICAL_AND", 2, NULL),
    .function = QX_FN_MINIMUM,
    .plain_types = QX_BOOL_BIT,
};

const qx_elementwise_op qx_op_logical_or = {
    .def = QX_ELEMENTWISE_DEF("LOGICAL_OR", 2, NULL),
    .function = QX_FN_MAXIMUM,
    .plain_types = QX_BOOL_BIT,
};

const qx_elementwise_op qx_op_logical_not = {
    .def = QX_ELEMENTWISE_DEF("LOGICAL_NOT", 1, NULL),
    .function = QX_FN_COMPARE,
    .plain_types = QX_BOOL_BIT,
    .plain = lower_not,
    .outcomes = QX_IS_EQUAL,
};

const qx_elementwise_op qx_op_select = {
    .def = {.name = "SELECT",
            .required_inputs = 3,
            .most_inputs = 3,
            .elementwise = true,
            .check = check_select,
            .lower = lower_select},
};

const qx_elementwise_op qx_op_select_v2 = {
    .def = {.name = "SELECT_V2",
            .required_inputs = 3,
            .most_inputs = 3,
            .elementwise = true,
            .check = check_select,
            .lower = lower_select_v2},
};
