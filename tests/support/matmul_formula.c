#include "support/matmul_formula.h"

#include <math.h>

typedef struct {
    const qx_matmul *m;
    const uint8_t *const *operands;
    size_t in, matrix; /* where the row starts, and the number of its weights */
    float scale, inverse;
    int32_t zero;
} row;

static float float_at(const void *data, size_t i)
{
    float value = 0;
    memcpy(&value, (const char *)data + i * sizeof value, sizeof value);
    return value;
}

static float input_at(const row *r, size_t k)
{
    size_t piece = r->m->in.piece;
    return float_at(r->operands[QX_OPERAND_INPUT],
                    r->in + k / piece * r->m->in.piece_stride + k % piece);
}

static size_t weight_index(const row *r, size_t j, size_t k)
{
    const qx_matmul *m = r->m;
    return r->matrix * m->depth * m->channels + j * m->weights.channel + k * m->weights.element;
}

static int32_t stored_weight(const row *r, size_t j, size_t k)
{
    const uint8_t *weights = r->operands[QX_OPERAND_WEIGHTS];
    size_t i = weight_index(r, j, k);
    if (r->m->weights.type != QX_INT4)
        return qx_load(weights, i, r->m->weights.type);
    int nibble = weights[i / 2] >> i % 2 * 4 & 15;
    return nibble < 8 ? nibble : nibble - 16;
}

/* For finite ones. */
static float half_value(int32_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size =
        exponent ? ldexpf((float)(1024 + fraction), exponent - 25) : ldexpf((float)fraction, -24);
    return bits & 0x8000 ? -size : size;
}

static float weight_scale(const row *r, size_t j, size_t k)
{
    const uint8_t *scales = r->operands[QX_OPERAND_SCALES];
    size_t size = r->m->weights.block_size;
    if (!size)
        return float_at(scales, 2 * j);
    size_t block = (j * r->m->depth + k) / size;
    return r->m->weights.block_scale_type == QX_FLOAT16
               ? half_value(qx_load(scales, block, QX_INT16))
               : float_at(scales, block);
}

static float float_product(const row *r, size_t j)
{
    const qx_matmul *m = r->m;
    bool has_zero = m->weights.type != QX_FLOAT32 && !m->weights.block_size;
    int32_t zero = has_zero ? qx_load(r->operands[QX_OPERAND_SCALES], 2 * j + 1, QX_INT32) : 0;
    float total = 0;
    for (size_t k = 0; k < m->depth; k++)
        total +=
            input_at(r, k) * (m->weights.type == QX_FLOAT32
                                  ? float_at(r->operands[QX_OPERAND_WEIGHTS], weight_index(r, j, k))
                                  : (float)(stored_weight(r, j, k) - zero) * weight_scale(r, j, k));
    return total;
}

static void find_quantization(row *r)
{
    float low = 0, high = 0;
    for (size_t k = 0; k < r->m->depth; k++) {
        low = fminf(low, input_at(r, k));
        high = fmaxf(high, input_at(r, k));
    }
    r->scale = r->inverse = 1;
    if (low == high)
        return;
    if (r->m->weights.block_size) {
        r->inverse = 255 / (high - low);
        r->scale = 1 / r->inverse;
        low *= r->inverse;
        high *= r->inverse;
        r->zero = (int32_t)rintf((low - 128) + (high + 127) > 0 ? -128 - low : 127 - high);
        return;
    }
    if (r->m->arithmetic == QX_MATMUL_SYMMETRIC) {
        r->scale = fmaxf(-low, high) / 127;
        r->inverse = 127 / fmaxf(-low, high);
        return;
    }
    double step = (double)(high - low) / 255, from_below = round(-128 - low / step);
    r->scale = (high - low) / 255;
    r->inverse = 1 / r->scale;
    r->zero = (int32_t)(from_below < -1 ? from_below : round(127 - high / step));
}

static int32_t quantized_at(const row *r, size_t k)
{
    float v = input_at(r, k) * r->inverse;
    float steps = k < r->m->depth / 8 * 8 ? truncf(v + copysignf(0.5F, v)) : roundf(v);
    steps = r->m->weights.block_size ? rintf(v) : steps;
    return qx_clamp(r->zero + (int32_t)steps, INT8_MIN, INT8_MAX);
}

static float hybrid_result(const row *r, size_t j, float addend)
{
    const qx_matmul *m = r->m;
    size_t size = m->weights.block_size ? m->weights.block_size : m->depth;
    float a = 0, t = 0;
    for (size_t first = 0; first < m->depth; first += size) {
        int32_t sum = 0, total = 0;
        for (size_t k = first; k < first + size; k++) {
            sum += quantized_at(r, k) * stored_weight(r, j, k);
            total += stored_weight(r, j, k);
        }
        float scale = weight_scale(r, j, first);
        if (m->arithmetic == QX_MATMUL_FLOAT_OFFSET)
            return ((float)sum - (float)r->zero * (float)total) * (r->scale * scale) + addend;
        if (!m->weights.block_size)
            return (float)(sum - r->zero * total) * (r->scale * scale) + addend;
        a += (float)sum * scale;
        t += (float)total * scale;
    }
    return fmaf(a - (float)r->zero * t, r->scale, addend);
}

static row row_at(const qx_matmul *m, const uint8_t *const *operands, size_t index)
{
    size_t i = index % m->rows;
    row r = {.m = m,
             .operands = operands,
             .in = i / m->in.line_rows * m->in.line + i % m->in.line_rows * m->in.row};
    for (size_t axis = m->batches.rank, n = index / m->rows; axis-- > 0;
         n /= m->batches.dims[axis]) {
        r.in += n % m->batches.dims[axis] * (size_t)m->batches.strides[QX_OPERAND_INPUT][axis];
        r.matrix +=
            n % m->batches.dims[axis] * (size_t)m->batches.strides[QX_OPERAND_WEIGHTS][axis];
    }
    if (m->arithmetic != QX_MATMUL_FLOATS)
        find_quantization(&r);
    return r;
}

void work_out_matmul(const qx_matmul *m, const uint8_t *const operands[QX_MAX_OPERANDS],
                     uint8_t *out)
{
    size_t rows = m->rows;
    for (size_t axis = 0; axis < m->batches.rank; axis++)
        rows *= m->batches.dims[axis];
    for (size_t i = 0; i < rows; i++) {
        row r = row_at(m, operands, i);
        for (size_t j = 0; j < m->channels; j++) {
            float addend =
                m->has_addend ? float_at(operands[QX_OPERAND_BIAS], i * m->addend_stride + j) : 0;
            float y = m->arithmetic == QX_MATMUL_FLOATS ? float_product(&r, j) + addend
                                                        : hybrid_result(&r, j, addend);
            y = isnan(y) ? NAN : y < m->low ? m->low : y > m->high ? m->high : y;
            memcpy(out + (i * m->channels + j) * sizeof y, &y, sizeof y);
        }
    }
}
