/* Packing a convolution's weights, in the format of weights.cl.h. */
#include "opencl/portable/weights.h"

enum { PART_COLS = 16 }; /* which one thread packs: a cache line of each packed row */

bool qx_cl_is_depthwise(const qx_conv *conv)
{
    return conv->depth == 1 && conv->groups == conv->channels && conv->groups > 1;
}

bool qx_cl_packs_nibbles(const qx_conv *conv)
{
    return conv->weight_type == QX_INT4 && !qx_cl_is_depthwise(conv);
}

qx_cl_packing qx_cl_packing_of(qx_cl_plan *plan, const qx_conv *conv)
{
    size_t groups = qx_cl_is_depthwise(conv) ? 1 : conv->groups, cols = conv->channels / groups;
    size_t taps = qx_size_mul(conv->y.taps, conv->x.taps), tap_words = qx_div_up(conv->depth, 4);
    size_t words = qx_size_mul(taps, tap_words);
    qx_cl_narrow(plan, conv->channels);
    return (qx_cl_packing){
        .batch = (int64_t)conv->weights.batch,
        .channel = (int64_t)conv->weights.channel,
        .element = (int64_t)conv->weights.element,
        .matrices = qx_cl_narrow(plan, groups * (conv->weights.batch ? conv->batch : 1)),
        .groups = (uint32_t)groups,
        .cols = (uint32_t)cols,
        .pitch = qx_cl_narrow(plan, qx_round_up(cols, 4)),
        .taps = qx_cl_narrow(plan, taps),
        .depth = qx_cl_narrow(plan, conv->depth),
        .tap_words = (uint32_t)tap_words,
        .words = qx_cl_narrow(plan, words),
        .rows = (uint32_t)(qx_cl_packs_nibbles(conv) ? qx_div_up(words, 2) : words),
        .nibbles = conv->weight_type == QX_INT4,
        .depthwise = qx_cl_is_depthwise(conv),
        .flip = qx_cl_flip(conv->weight_type),
        .in_zero =
            qx_cl_zero(conv->in_type, conv->in_zero) + (qx_cl_has_unsigned_inputs(plan) ? 128 : 0),
        .weight_zero = qx_cl_zero(conv->weight_type, conv->weight_zero)};
}

static size_t packed_words(const qx_cl_packing *p)
{
    return qx_size_mul(qx_size_mul(p->matrices, p->pitch), (size_t)p->rows + 1);
}

static void put_word(const qx_cl_packing *p, uint32_t *packed, uint32_t matrix, uint32_t k,
                     uint32_t col, uint32_t word)
{
    if (p->nibbles && !p->depthwise)
        packed[qx_cl_packed_index(*p, matrix, k / 2, col)] |= (word & 0x0F0F0F0F) << k % 2 * 4;
    else
        packed[qx_cl_packed_index(*p, matrix, k, col)] = word;
}

/* A part is PART_COLS columns of one matrix. */
static void pack_columns(const qx_pack_job *job, size_t first, size_t end)
{
    const qx_cl_packing p = *(const qx_cl_packing *)job->format;
    const unsigned char *weights = job->constants[QX_OPERAND_WEIGHTS];
    uint32_t *packed = (uint32_t *)(void *)job->out;
    size_t matrix_parts = qx_div_up(p.cols, PART_COLS);
    for (size_t part = first; part < end; part++) {
        uint32_t m = (uint32_t)(part / matrix_parts);
        uint32_t from = (uint32_t)(part % matrix_parts * PART_COLS);
        uint32_t to = (uint32_t)qx_min(p.cols, from + PART_COLS);
        for (uint32_t k = 0; k < p.words; k++)
            for (uint32_t col = from; col < to; col++)
                put_word(&p, packed, m, k, col, qx_cl_weight_word(p, weights, m, k, col));
        for (uint32_t col = from; col < to; col++)
            packed[qx_cl_packed_index(p, m, p.rows, col)] =
                qx_cl_start_word(p, packed, job->constants[QX_OPERAND_BIAS], m, col);
    }
}

static qx_cl_argument pack_on_host(qx_cl_plan *plan, qx_cl_packing p)
{
    qx_packing packing = {.pack = pack_columns,
                          .format = {&p, sizeof p},
                          .operands = plan->primitive->conv.has_bias ? QX_WEIGHTS_AND_BIAS
                                                                     : 1u << QX_OPERAND_WEIGHTS,
                          .bytes = qx_size_mul(packed_words(&p), sizeof(uint32_t)),
                          .parts = p.matrices * qx_div_up(p.cols, PART_COLS)};
    return qx_cl_with_offset(qx_cl_pack(plan, &packing));
}

static qx_cl_argument pack_on_device(qx_cl_plan *plan, qx_cl_packing p)
{
    qx_cl_argument packed = qx_cl_scratch(plan, qx_size_mul(packed_words(&p), sizeof(uint32_t)));
    size_t columns = qx_size_mul(p.matrices, p.pitch);
    qx_cl_kernel kernel = {.file = "portable/weights.cl", .name = "pack_weights"};
    if (p.words)
        qx_cl_launch_items(plan, &kernel, qx_size_mul(columns, p.words),
                           &(qx_cl_launch){.arguments = {packed, qx_cl_operand(QX_OPERAND_WEIGHTS),
                                                         QX_CL_VALUE(p)}});
    kernel.name = "pack_starts";
    qx_cl_launch_items(plan, &kernel, columns,
                       &(qx_cl_launch){.arguments = {packed, qx_cl_operand(QX_OPERAND_BIAS),
                                                     QX_CL_VALUE(p), qx_cl_loop_guard_of(plan)}});
    return packed;
}

qx_cl_argument qx_cl_packed_weights(qx_cl_plan *plan, qx_cl_packing packing)
{
    return qx_cl_has_constant_weights(plan) ? pack_on_host(plan, packing)
                                            : pack_on_device(plan, packing);
}
