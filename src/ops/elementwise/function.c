#include "ops/elementwise/function.h"

#include "ops/quantization.h"
#include "ops/routine.h"
#include "primitives/routines/elementwise_integer.h"

#include <float.h>

qx_function_args qx_function_of(qx_function function)
{
    return (qx_function_args){.low = INT64_MIN,
                              .high = INT64_MAX,
                              .low_float = -INFINITY,
                              .high_float = INFINITY,
                              .function = function};
}

qx_function_args qx_activated_function(qx_function function, qx_activation activation)
{
    qx_function_args args = qx_function_of(function);
    float low = qx_activation_low(activation), high = qx_activation_high(activation);
    args.low_float = fmaxf(low, -FLT_MAX);
    args.high_float = fminf(high, FLT_MAX);
    args.low = isinf(low) ? INT64_MIN : (int64_t)low;
    args.high = isinf(high) ? INT64_MAX : (int64_t)high;
    return args;
}

static qx_format format_of(qx_type type)
{
    bool is_signed = type == QX_INT8 || type == QX_INT16 || type == QX_INT32 || type == QX_INT64;
    return (qx_format){type == QX_FLOAT32 || type == QX_FLOAT16 ? QX_FORMAT_FLOAT
                       : type == QX_BOOL                        ? QX_FORMAT_BOOL
                       : is_signed                              ? QX_FORMAT_SIGNED
                                                                : QX_FORMAT_UNSIGNED,
                       (uint32_t)qx_type_size(type)};
}

/* Sets the walk of three inputs over a dense output. */
static void set_walk(qx_function_args *args, const qx_shape *shape, const qx_view *const in[3])
{
    qx_walk walk = qx_broadcast_walk(shape, in);

    /* If an input skips along the last axis, each element is a row. */
    size_t last = walk.rank - 1;
    bool skips = false;
    for (size_t k = 0; k < 3; k++) {
        skips |= walk.strides[k][last] != 0 && walk.strides[k][last] != 1;
        args->steps[k] = walk.strides[k][last] != 0;
    }
    args->cols = skips ? 1 : (uint32_t)walk.dims[last];
    args->rank = (uint32_t)(last + skips);
    for (size_t axis = 0; axis < args->rank; axis++) {
        args->dims[axis] = (uint32_t)walk.dims[args->rank - 1 - axis];
        for (size_t k = 0; k < 3; k++)
            args->strides[k * QX_MAX_RANK + axis] = (int32_t)walk.strides[k][args->rank - 1 - axis];
    }
}

static qx_status emit(const qx_node *node, qx_function_args args, const qx_view *out,
                      const qx_view *const in[3])
{
    size_t elements = qx_shape_elements(&out->shape);
    if (!elements)
        return QX_OK;
    if (elements > INT32_MAX)
        return QX_FAIL(node->why, QX_UNSUPPORTED, "the output has 2^31 elements or more");
    args.in = format_of(in[0]->type);
    args.out = format_of(out->type);
    set_walk(&args, &out->shape, in);

    qx_routine routine = {QX_ROUTINE(integer_function, &args), .rows = elements / args.cols,
                          .cols = args.cols, .cycles = 2, .is_elementwise = true};
    if (in[0]->type == QX_FLOAT32 && args.function < QX_FN_QUANTIZED_DIV)
        routine.name = "float_function";
    qx_view target = qx_dense_target(node->program, out);
    QX_TRY(qx_emit_routine(node, routine,
                           QX_OPERANDS(target.place, in[0]->place, in[1]->place, in[2]->place)));
    qx_deliver(node->program, out, &target);
    return QX_OK;
}

qx_status qx_emit_function(const qx_node *node, qx_function_args function, const qx_view *out,
                           const qx_view *a, const qx_view *b)
{
    /* Only the second input has vector loops for when it is broadcast. */
    bool commutes = function.function == QX_FN_ADD || function.function == QX_FN_MUL;
    if (commutes && qx_shape_elements(&a->shape) < qx_shape_elements(&b->shape))
        return emit(node, function, out, (const qx_view *[]){b, a, b});
    return emit(node, function, out, (const qx_view *[]){a, b ? b : a, a});
}

qx_status qx_emit_comparison(const qx_node *node, const qx_view *a, unsigned outcomes,
                             const qx_view *b, qx_view *result)
{
    qx_function_args compare = qx_function_of(QX_FN_COMPARE);
    compare.outcomes = outcomes;
    *result = qx_temporary_view(node->program, QX_BOOL, &a->shape);
    return qx_emit_function(node, compare, result, a, b);
}

qx_status qx_emit_refusal(const qx_node *node, const qx_view *a, unsigned outcomes,
                          const qx_view *b, const char *cause)
{
    qx_view refused;
    QX_TRY(qx_emit_comparison(node, a, outcomes, b, &refused));
    return qx_emit_screen(node, &refused, (qx_screen_args){.low = 0, .high = {0}}, cause);
}

qx_status qx_emit_select(const qx_node *node, const qx_view *out, const qx_view *condition,
                         const qx_view *a, const qx_view *b)
{
    return emit(node, qx_function_of(QX_FN_SELECT), out, (const qx_view *[]){a, b, condition});
}
