/* Checking scales and zero points, and turning them into output stages. */
#ifndef QX_OPS_QUANTIZATION_H
#define QX_OPS_QUANTIZATION_H

#include "base/multiplier.h"
#include "ops/op.h"

/* How many scales a tensor has. */
static inline size_t qx_channel_count(const qx_tensor *tensor)
{
    return tensor->channel_scales ? tensor->shape.dims[tensor->channel_axis] : 1;
}

static inline int32_t qx_zero_point_at(const qx_tensor *tensor, size_t channel)
{
    return tensor->channel_zero_points ? tensor->channel_zero_points[channel] : tensor->zero_point;
}

/* The largest |x - zero_point| of any x of a type: int2, int4, int8, uint8, int16 or int32. */
static inline double qx_largest_offset(qx_type type, int32_t zero_point)
{
    bool packed = qx_type_in(type, QX_PACKED_TYPES);
    double low = packed ? -(1 << (qx_type_bits(type) - 1)) : qx_type_min(type);
    double high = packed ? -low - 1 : qx_type_max(type);
    return fmax(zero_point - low, high - zero_point);
}

/* Converters have written this for int8 values that are never positive, and the references compute
 * with it as it stands. */
enum { QX_MOST_INT8_ZERO_POINT = INT8_MAX + 1 };

/* One of `types`, with zero points that it can hold once unpacked, or that one. Scales are not
 * looked at. */
qx_status qx_expect_integers(const qx_tensor *tensor, unsigned types, const char *name,
                             qx_message *why);

/* The same with positive, finite scales: one, or one for each channel. */
qx_status qx_expect_scales(const qx_tensor *tensor, unsigned types, const char *name,
                           qx_message *why);

/* The same with one scale. */
qx_status qx_expect_quantized(const qx_tensor *tensor, unsigned types, const char *name,
                              qx_message *why);

/* Refuses only that zero point. The tensor may be NULL. */
qx_status qx_expect_held_zero_point(const qx_tensor *tensor, const char *name, qx_message *why);

/* Refuses any zero point but 0, for an operator that would ignore it. */
qx_status qx_expect_no_zero_point(const qx_tensor *tensor, const char *name, qx_message *why);

/* These three refuse only a node that is not `imported`: one with an int8 zero point of 128; one
 * whose weights have a zero point that it would ignore; and one that passes on stored values to an
 * output of another scale or zero point. */
qx_status qx_expect_held_zero_points(const qx_node *node);
qx_status qx_expect_symmetric(const qx_node *node, const qx_tensor *tensor, const char *name);
qx_status qx_expect_not_rescaled(const qx_node *node, const qx_tensor *in, const qx_tensor *out);

/* Refuses only a scale for each channel. */
qx_status qx_expect_one_scale(const qx_tensor *tensor, const char *name, qx_message *why);

/* Checks that input 0 is quantized and of `types`, and that the output is quantized and of its
 * type. */
qx_status qx_expect_quantized_node(const qx_node *node, unsigned types);

/* Checks an output whose scale must be 1 / steps, with this zero point. */
qx_status qx_expect_fixed_scale(const qx_tensor *out, double steps, int32_t zero_point,
                                qx_message *why);

/* Whether a scale is a power of two, as nearly as the reference asks; and the nearest exponent. */
bool qx_is_power_of_two(float scale, int *exponent);

/* The float bounds of an activation, which are infinite where it has none. */
static inline float qx_activation_low(qx_activation activation)
{
    return activation == QX_ACTIVATION_NONE           ? -INFINITY
           : activation == QX_ACTIVATION_RELU_N1_TO_1 ? -1.0F
                                                      : 0.0F;
}

static inline float qx_activation_high(qx_activation activation)
{
    return activation == QX_ACTIVATION_RELU6          ? 6.0F
           : activation == QX_ACTIVATION_RELU_N1_TO_1 ? 1.0F
                                                      : INFINITY;
}

/* A double-rounding stage into `out` with the clamp of section 6.1, and as yet no multiplier. */
qx_stage qx_stage_into(const qx_tensor *out, qx_activation activation);

/* A stage that only saturates. */
qx_stage qx_plain_stage(qx_type type);

/* An add with no scaling, and with the type and the clamp of a stage. */
qx_map qx_plain_add(qx_stage clamp);

/* A value's place or, if it is packed and narrower than `type`, that of a copy in that type: int4
 * or int8. */
qx_operand qx_widen_packed(qx_program *program, const qx_value *value, qx_type type);

static inline qx_type qx_unpacked_type(qx_type type)
{
    return qx_type_in(type, QX_PACKED_TYPES) ? QX_INT8 : type;
}

static inline qx_activation qx_node_activation(const qx_node *node)
{
    return (qx_activation)qx_option_size(node, "activation");
}

#endif
