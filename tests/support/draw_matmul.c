#include "support/draw_matmul.h"

#include "primitives/matmul.h"

#include <stdio.h>

static bool sometimes(rng *random, uint32_t one_in)
{
    return rng_next(random) % one_in == 0;
}

static void draw_weights(rng *random, bool is_hybrid, size_t most_depth, qx_matmul *m)
{
    static const qx_type types[] = {QX_INT8, QX_INT4, QX_UINT8, QX_FLOAT32, QX_FLOAT32};
    m->weights.type = types[rng_size(random, 0, is_hybrid ? 1 : 4)];
    m->arithmetic = is_hybrid ? (qx_matmul_arithmetic)rng_range(random, 1, 3) : QX_MATMUL_FLOATS;
    m->depth = rng_size(random, 1, most_depth);
    if (qx_type_in(m->weights.type, QX_SIGNED_WEIGHTS) && sometimes(random, 3)) {
        size_t size = sometimes(random, 4) ? rng_size(random, 1, 40) : 32 * rng_size(random, 1, 3);
        m->weights.block_size = size;
        m->weights.block_scale_type = sometimes(random, 2) ? QX_FLOAT16 : QX_FLOAT32;
        m->depth = qx_round_up(m->depth, size);
        m->arithmetic = is_hybrid ? QX_MATMUL_ASYMMETRIC : QX_MATMUL_FLOATS;
    }
    bool is_transposed = !m->weights.block_size && sometimes(random, 3);
    m->weights.channel = is_transposed ? 1 : m->depth;
    m->weights.element = is_transposed ? m->channels : 1;
}

/* Gives the elements of one matrix of the input. */
static size_t draw_rows(rng *random, bool is_hybrid, qx_matmul *m)
{
    m->in.line_rows = m->rows;
    m->in.row = m->in.piece = m->depth;
    if (is_hybrid || !sometimes(random, 3))
        return m->rows * m->depth;
    size_t pieces = rng_size(random, 1, 7);
    while (m->depth % pieces)
        pieces--;
    m->in.line_rows = rng_size(random, 1, m->rows);
    m->in.piece = m->depth / pieces;
    m->in.row = rng_size(random, 1, m->in.piece);
    m->in.line = m->in.line_rows * m->in.row + rng_size(random, 0, 9);
    m->in.piece_stride = m->in.piece + rng_size(random, 0, 40);
    size_t last = m->rows - 1;
    return last / m->in.line_rows * m->in.line + last % m->in.line_rows * m->in.row +
           (pieces - 1) * m->in.piece_stride + m->in.piece;
}

static void size_operands(matmul_case *c, size_t input_elements)
{
    const qx_matmul *m = &c->matmul;
    size_t rows = qx_matmul_matrices(m) * m->rows, weights = m->depth * m->channels;
    c->bytes[QX_OPERAND_OUTPUT] = rows * m->channels * sizeof(float);
    c->bytes[QX_OPERAND_INPUT] = input_elements * sizeof(float);
    c->bytes[QX_OPERAND_WEIGHTS] =
        qx_div_up(m->weights.matrices * weights * qx_type_bits(m->weights.type), CHAR_BIT);
    if (m->has_addend)
        c->bytes[QX_OPERAND_BIAS] = ((rows - 1) * m->addend_stride + m->channels) * sizeof(float);
    if (m->weights.block_size)
        c->bytes[QX_OPERAND_SCALES] =
            weights / m->weights.block_size * qx_type_size(m->weights.block_scale_type);
    else if (m->weights.type != QX_FLOAT32)
        c->bytes[QX_OPERAND_SCALES] = m->channels * sizeof(qx_affine);
    snprintf(c->text, sizeof c->text,
             "%zu of %zu x %zu x %zu, arithmetic %d, %s%s in blocks of %zu, pieces of %zu",
             qx_matmul_matrices(m), m->rows, m->depth, m->channels, (int)m->arithmetic,
             c->has_constant_weights ? "constant " : "", qx_type_name(m->weights.type),
             m->weights.block_size, m->in.piece);
}

void size_matmul(matmul_case *c)
{
    size_operands(c, c->matmul.rows * c->matmul.depth);
}

matmul_case draw_matmul(rng *random, bool is_hybrid, bool is_large)
{
    enum { ROWS, DEPTH, CHANNELS, NONE };
    bool is_broad = !is_hybrid && sometimes(random, 6); /* enough so for zeros to be skipped */
    int32_t long_axis = is_large ? rng_range(random, ROWS, CHANNELS) : NONE;
    matmul_case c = {0};
    qx_matmul *m = &c.matmul;
    m->rows = rng_size(random, 1, long_axis == ROWS ? 230 : sometimes(random, 2) ? 6 : 20);
    m->channels = rng_size(random, 1, long_axis == CHANNELS ? 300 : 40);
    if (is_broad) {
        m->rows = rng_size(random, 16, 20);
        m->channels = rng_size(random, 49, 140);
    }
    draw_weights(random, is_hybrid, is_broad ? 200 : long_axis == DEPTH ? 700 : 70, m);
    size_t elements = draw_rows(random, is_hybrid, m);

    /* Two axes of matrices: the input varies along the first, and the weights along the second. */
    size_t inputs = sometimes(random, 5) ? 2 : 1;
    m->weights.matrices = !m->weights.block_size && sometimes(random, 5) ? 2 : 1;
    ptrdiff_t out = (ptrdiff_t)(m->rows * m->channels);
    m->batches = (qx_walk){
        .rank = 2,
        .dims = {inputs, m->weights.matrices},
        .strides = {{out * (ptrdiff_t)m->weights.matrices, out}, {(ptrdiff_t)elements, 0}, {0, 1}}};
    qx_walk_simplify(&m->batches);

    m->has_addend = !sometimes(random, 3);
    m->addend_stride = m->has_addend && sometimes(random, 4) ? m->channels : 0;
    m->low = sometimes(random, 5) ? 0 : -INFINITY;
    m->high = sometimes(random, 9) ? 6 : INFINITY;
    c.has_constant_weights = m->weights.type != QX_FLOAT32 || sometimes(random, 2);
    size_operands(&c, inputs * elements);
    return c;
}

static float draw_float(rng *random)
{
    return (float)rng_range(random, -(1 << 20), 1 << 20) * 0x1p-19F;
}

static void put_float(uint8_t *data, size_t i, float value)
{
    memcpy(data + i * sizeof value, &value, sizeof value);
}

/* Rows that fill their range; or that lie near 0, or near a level at which sums of 16 bits just
 * overflow, but for a few values that set the range. */
static void fill_rows(rng *random, uint8_t *data, size_t count)
{
    static const int32_t levels[] = {0, 0, 31, -32, 64, -64, 126};
    int32_t level = levels[rng_size(random, 0, COUNT(levels) - 1)];
    int32_t reach = level ? 1 : rng_range(random, 1, 127);
    int32_t least = sometimes(random, 3) ? 0 : -127;
    uint32_t rarity = (uint32_t)rng_range(random, 4, 40);
    for (size_t i = 0; i < count; i++) {
        int32_t steps = sometimes(random, rarity) ? (sometimes(random, 2) ? 127 : least)
                                                  : level + rng_range(random, -reach, reach);
        put_float(data, i, (float)(steps < least ? 0 : steps) * 0.37F);
    }
}

static void fill_scales(rng *random, const qx_matmul *m, uint8_t *data, size_t bytes)
{
    bool has_halves = m->weights.block_size && m->weights.block_scale_type == QX_FLOAT16;
    for (size_t i = 0; has_halves && i < bytes / 2; i++) /* denormal, or up to 2 */
        qx_store(data, i, QX_INT16, (int32_t)(rng_next(random) & 0xBFFF));
    for (size_t i = 0; !has_halves && i < bytes / sizeof(float); i++) {
        if (m->weights.block_size || i % 2 == 0)
            put_float(data, i, draw_float(random));
        else
            qx_store(data, i, QX_INT32, qx_is_hybrid_matmul(m) ? 0 : rng_range(random, -128, 255));
    }
}

void fill_matmul_operand(rng *random, const qx_matmul *m, size_t operand, uint8_t *data,
                         size_t bytes)
{
    if (operand == QX_OPERAND_SCALES) {
        fill_scales(random, m, data, bytes);
    } else if (operand == QX_OPERAND_INPUT && qx_is_hybrid_matmul(m)) {
        fill_rows(random, data, bytes / sizeof(float));
    } else if (operand == QX_OPERAND_WEIGHTS && m->weights.type != QX_FLOAT32) {
        rng_fill(random, data, bytes);
        bool is_low = sometimes(random, 2), has_nibbles = m->weights.type == QX_INT4;
        uint8_t extreme = is_low ? (has_nibbles ? 0x88 : 0x80) : (has_nibbles ? 0x77 : 0x7F);
        for (size_t i = sometimes(random, 3) ? 0 : bytes; i < bytes; i++)
            data[i] = data[i] % 16 ? extreme : data[i];
    } else {
        bool has_specials = sometimes(random, 8);
        float least = operand == QX_OPERAND_INPUT && sometimes(random, 2) ? 0 : -INFINITY;
        static const float specials[] = {INFINITY, -INFINITY, NAN, -0.0F, 0x1p-140F, 0x1p127F};
        for (size_t i = 0; i < bytes / sizeof(float); i++)
            put_float(data, i,
                      has_specials && sometimes(random, 200)
                          ? specials[rng_size(random, 0, COUNT(specials) - 1)]
                          : fmaxf(draw_float(random), least));
    }
}
