/* Values go through in blocks. Each stage of a block is a loop with no branches, which compilers
 * vectorize. */
#include "runtime/convert.h"

#include "base/float_mode.h"
#include "base/tensor.h"

enum { BLOCK = 512 }; /* values: a block's buffers stay in the first-level cache */

/* This many steps from any zero point are outside every range, and still far within int32. */
#define FAR_STEPS 0x1p20F
enum { MOST_ZERO_POINT = 1 << 16 };

#define FLOAT_TYPES (QX_TYPE_BIT(QX_FLOAT16) | QX_TYPE_BIT(QX_FLOAT32) | QX_TYPE_BIT(QX_FLOAT64))

typedef struct {
    qx_type from, to;
    const uint8_t *values;
    uint8_t *converted; /* may be NULL */
    size_t clipped;
    size_t channels, run; /* each of the channels' scales in turn serves `run` values */
} conversion;

bool qx_can_convert(qx_type type, const qx_tensor *tensor)
{
    bool quantized = tensor->scale != 0 || tensor->channel_scales;
    return qx_type_in(type, FLOAT_TYPES) &&
           (tensor->type == QX_FLOAT32 || (quantized && qx_type_in(tensor->type, QX_8_OR_16_BIT)));
}

qx_status qx_array_report(const qx_array *array, qx_status status, qx_message *why)
{
    if (status != QX_OK && array && array->name)
        qx_message_locate(why, "%s", array->name);
    return status;
}

static float widen_float16(uint16_t half)
{
    /* In float32's fields the exponent is 112 too low. Multiplying mends denormals too. */
    uint32_t bits = (uint32_t)(half & 0x7fff) << 13;
    if (bits >= 0x1fU << 23) /* infinity or NaN */
        bits |= 0xffU << 23;
    bits |= (uint32_t)(half & 0x8000) << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value * 0x1p112F;
}

static void load_block(const conversion *job, size_t first, size_t count, float *block)
{
    const uint8_t *from = job->values + first * qx_type_size(job->from);
    if (job->from == QX_FLOAT32) {
        memcpy(block, from, count * sizeof *block);
    } else if (job->from == QX_FLOAT64) {
        for (size_t i = 0; i < count; i++) {
            double value;
            memcpy(&value, from + i * sizeof value, sizeof value);
            block[i] = (float)value;
        }
    } else {
        for (size_t i = 0; i < count; i++)
            block[i] = widen_float16((uint16_t)qx_load(from, i, QX_INT16));
    }
}

/* Counts the float64 values that became infinite. */
static size_t count_overflows(const conversion *job, size_t first, size_t count, const float *block)
{
    unsigned infinities = 0;
    for (size_t i = 0; i < count; i++)
        infinities += fabsf(block[i]) == INFINITY;
    size_t overflows = 0;
    for (size_t i = 0; infinities && i < count; i++) {
        double value;
        memcpy(&value, job->values + (first + i) * sizeof value, sizeof value);
        overflows += isinf(block[i]) && isfinite(value);
    }
    return overflows;
}

static void convert_to_float32(conversion *job, size_t count)
{
    for (size_t first = 0; first < count; first += BLOCK) {
        float block[BLOCK];
        size_t length = qx_min(BLOCK, count - first);
        load_block(job, first, length, block);
        if (job->from == QX_FLOAT64)
            job->clipped += count_overflows(job, first, length, block);
        if (job->converted)
            memcpy(job->converted + first * sizeof *block, block, length * sizeof *block);
    }
}

/* Whether every value is between two bounds, which a NaN is not. */
static bool all_within(const float *block, size_t count, float low, float high)
{
    int outside = 0;
    for (size_t i = 0; i < count; i++)
        outside |= !((block[i] >= low) & (block[i] <= high));
    return !outside;
}

/* Rounds with ties away from zero. Adding the float below 0.5, and not 0.5 itself, keeps that float
 * from being rounded up to 1. */
static int32_t round_away(float steps)
{
    return (int32_t)(steps + copysignf(0x1.fffffep-2F, steps));
}

static void store_block(const conversion *job, size_t first, size_t count, const int32_t *stored)
{
    uint8_t *to = job->converted + first * qx_type_size(job->to);
    if (job->to == QX_INT16)
        for (size_t i = 0; i < count; i++)
            qx_store(to, i, QX_INT16, stored[i]);
    else
        for (size_t i = 0; i < count; i++)
            to[i] = (uint8_t)stored[i];
}

/* The usual block has one scale, and no value that needs clamping. False for any other. */
static bool quantize_in_range(const conversion *job, const qx_tensor *tensor, const float *block,
                              size_t count, int32_t *stored)
{
    float scale = tensor->scale;
    int32_t zero_point = tensor->zero_point;
    float low = (float)(qx_type_min(job->to) - zero_point) * scale;
    float high = (float)(qx_type_max(job->to) - zero_point) * scale;
    if (tensor->channel_scales || !isnormal(scale) || !isfinite(high - low) ||
        !all_within(block, count, low, high))
        return false;
    for (size_t i = 0; job->converted && i < count; i++)
        stored[i] = round_away(block[i] / scale) + zero_point;
    return true;
}

static float scale_of(const qx_tensor *tensor, size_t channel)
{
    return tensor->channel_scales ? tensor->channel_scales[channel] : tensor->scale;
}

static int32_t zero_point_of(const qx_tensor *tensor, size_t channel)
{
    return tensor->channel_scales && tensor->channel_zero_points
               ? tensor->channel_zero_points[channel]
               : tensor->zero_point;
}

/* Quantizes a block with no NaN, whose first value is element `first` of the array. */
static void quantize_and_clamp(conversion *job, const qx_tensor *tensor, size_t first,
                               const float *block, size_t count, int32_t *stored)
{
    float scales[BLOCK];
    size_t channel = first / job->run % job->channels, left = job->run - first % job->run;
    for (size_t i = 0; i < count; i++) {
        scales[i] = scale_of(tensor, channel);
        stored[i] = zero_point_of(tensor, channel);
        if (--left == 0) {
            left = job->run;
            channel = channel + 1 < job->channels ? channel + 1 : 0;
        }
    }
    int32_t min = qx_type_min(job->to), max = qx_type_max(job->to);
    unsigned clipped = 0;
    for (size_t i = 0; i < count; i++) {
        float steps = block[i] / scales[i];
        steps = steps < FAR_STEPS ? steps : FAR_STEPS;
        int32_t value = round_away(steps > -FAR_STEPS ? steps : -FAR_STEPS) + stored[i];
        clipped += (value < min - 1) | (value > max + 1);
        value = value < max ? value : max;
        stored[i] = value > min ? value : min;
    }
    job->clipped += clipped;
}

static qx_status refuse_nan(const float *block, size_t first, size_t count, qx_message *why)
{
    if (all_within(block, count, -INFINITY, INFINITY))
        return QX_OK;
    size_t i = 0;
    while (!isnan(block[i]))
        i++;
    return QX_FAIL(why, QX_INVALID, "element %zu is NaN, which cannot be quantized", first + i);
}

static qx_status check_quantization(const qx_tensor *tensor, size_t channels, qx_message *why)
{
    for (size_t channel = 0; channel < channels; channel++) {
        float scale = scale_of(tensor, channel);
        int32_t zero_point = zero_point_of(tensor, channel);
        if (!(scale > 0 && isfinite(scale)))
            return QX_FAIL(why, QX_INVALID, "the scale is %g, expected a positive number", scale);
        if (zero_point < -MOST_ZERO_POINT || zero_point > MOST_ZERO_POINT)
            return QX_FAIL(why, QX_INVALID, "the zero point %ld is far outside %s",
                           (long)zero_point, qx_type_name(tensor->type));
    }
    return QX_OK;
}

static qx_status find_channels(conversion *job, const qx_tensor *tensor, const qx_array *array,
                               qx_message *why)
{
    QX_TRY(qx_tensor_check(tensor, why));
    size_t from_last = tensor->shape.rank - tensor->channel_axis;
    job->channels = tensor->shape.dims[tensor->channel_axis];
    if (from_last > array->rank || array->dims[array->rank - from_last] != job->channels)
        return QX_FAIL(why, QX_INVALID,
                       "the array does not fit the %zu scales along axis %zu of %s", job->channels,
                       tensor->channel_axis, qx_shape_text(&tensor->shape).text);
    job->run = 1;
    for (size_t axis = array->rank - from_last + 1; axis < array->rank; axis++)
        job->run *= array->dims[axis];
    return QX_OK;
}

static qx_status quantize(conversion *job, const qx_tensor *tensor, const qx_array *array,
                          size_t count, qx_message *why)
{
    job->channels = 1;
    job->run = count;
    if (tensor->channel_scales)
        QX_TRY(find_channels(job, tensor, array, why));
    QX_TRY(check_quantization(tensor, job->channels, why));
    for (size_t first = 0; first < count; first += BLOCK) {
        float block[BLOCK];
        int32_t stored[BLOCK];
        size_t length = qx_min(BLOCK, count - first);
        load_block(job, first, length, block);
        if (!quantize_in_range(job, tensor, block, length, stored)) {
            QX_TRY(refuse_nan(block, first, length, why));
            quantize_and_clamp(job, tensor, first, block, length, stored);
        }
        if (job->converted)
            store_block(job, first, length, stored);
    }
    return QX_OK;
}

static qx_status convert(conversion *job, const qx_tensor *tensor, const qx_array *array,
                         qx_message *why)
{
    if (!qx_can_convert(array->type, tensor))
        return QX_FAIL(why, QX_INVALID,
                       "cannot convert %s to %s: expected floats, and float32 or a quantized int8, "
                       "uint8 or int16",
                       qx_type_name(array->type), qx_type_name(tensor->type));
    size_t count = array->rank <= QX_MAX_ARRAY_RANK ? 1 : SIZE_MAX;
    for (size_t axis = 0; array->rank <= QX_MAX_ARRAY_RANK && axis < array->rank; axis++)
        count = qx_size_mul(count, array->dims[axis]);
    if (qx_size_mul(count, qx_type_size(array->type)) > PTRDIFF_MAX)
        return QX_FAIL(why, QX_INVALID, "the array has too many axes or elements");
    if (count && !job->values)
        return QX_FAIL(why, QX_INVALID, "values is NULL");
    if (tensor->type != QX_FLOAT32)
        return quantize(job, tensor, array, count, why);
    convert_to_float32(job, count);
    return QX_OK;
}

qx_status qx_array_convert(const qx_tensor *tensor, const qx_array *array, const void *values,
                           void *converted, size_t *clipped, qx_message *why)
{
    if (!tensor || !array || !clipped)
        return QX_FAIL(why, QX_INVALID, "tensor, array or clipped is NULL");
    conversion job = {
        .from = array->type, .to = tensor->type, .values = values, .converted = converted};
    qx_status status = QX_OK;
    QX_IN_DEFAULT_FLOAT_MODE(status = convert(&job, tensor, array, why));
    *clipped = job.clipped;
    return qx_array_report(array, status, why);
}
