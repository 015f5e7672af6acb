#include "primitives/matmul.h"

size_t qx_matmul_matrices(const qx_matmul *matmul)
{
    size_t count = 1;
    for (size_t axis = 0; axis < matmul->batches.rank; axis++)
        count *= matmul->batches.dims[axis];
    return count;
}

size_t qx_matmul_offset(const qx_matmul *matmul, size_t n, size_t operand)
{
    const qx_walk *walk = &matmul->batches;
    size_t offset = 0;
    for (size_t axis = walk->rank; n && axis-- > 0; n /= walk->dims[axis])
        offset += n % walk->dims[axis] * (size_t)walk->strides[operand][axis];
    return offset;
}

size_t qx_matmul_input_rows(const qx_matmul *matmul)
{
    size_t last = qx_matmul_offset(matmul, qx_matmul_matrices(matmul) - 1, QX_OPERAND_INPUT);
    return last / matmul->depth + matmul->rows;
}

qx_matmul_layout qx_matmul_layout_of(const qx_matmul *matmul, bool signed_bytes)
{
    qx_type type = matmul->weights.type;
    size_t block_size = matmul->weights.block_size;
    qx_matmul_layout at = {.matrices = matmul->weights.matrices,
                           .depth = matmul->depth,
                           .channels = matmul->channels,
                           .channel = matmul->weights.channel,
                           .element = matmul->weights.element,
                           .type = type,
                           .is_hybrid = qx_is_hybrid_matmul(matmul),
                           .block_size = block_size,
                           .scale_bytes =
                               block_size ? qx_type_size(matmul->weights.block_scale_type) : 0,
                           .bits = qx_type_bits(type),
                           .panels = qx_div_up(matmul->channels, QX_MATMUL_LANES),
                           .words = matmul->depth};
    size_t list_bytes = 0;
    if (type != QX_FLOAT32) {
        at.zero = type == QX_INT4 ? 8 : type == QX_UINT8 || signed_bytes ? 0 : 128;
        at.panels += at.is_hybrid && at.panels % 2;
        at.words = qx_round_up(at.depth, QX_MATMUL_RUN) / (32 / at.bits);
        list_bytes = at.panels * QX_MATMUL_LINE_BYTES;
    }
    if (block_size)
        at.words_at = qx_round_up(
            qx_size_mul(at.depth / block_size, QX_MATMUL_LANES * at.scale_bytes), QX_ALIGNMENT);
    at.panel_bytes = qx_size_add(at.words_at, qx_size_mul(at.words, QX_MATMUL_LINE_BYTES));
    at.terms_at = qx_size_mul(at.panels, at.panel_bytes);
    at.scales_at = qx_size_add(at.terms_at, list_bytes);
    at.matrix_bytes = qx_size_add(at.scales_at, list_bytes);
    return at;
}

/* Moves the nibbles at places 0 to 7 of a word to 0, 2, 4, 6, 1, 3, 5 and 7. */
static uint32_t interleave_nibbles(uint32_t word)
{
    uint32_t swapped = (word ^ word >> 8) & 0x0000FF00U;
    word ^= swapped | swapped << 8;
    swapped = (word ^ word >> 4) & 0x00F000F0U;
    return word ^ (swapped | swapped << 4);
}

/* Word `index` of the channel that starts at weight `start`, before its zero is added. */
static uint32_t gather_word(const qx_matmul_layout *at, const uint8_t *weights, uint64_t start,
                            size_t index)
{
    if (at->bits == 32)
        return QX_ELEMENT(uint32_t, weights, start + index * at->element);
    size_t count = 32 / at->bits;
    uint32_t word = 0;
    for (size_t k = index * count; k < qx_min((index + 1) * count, at->depth); k++) {
        uint64_t i = start + (uint64_t)k * at->element;
        uint32_t field = at->bits == 8 ? weights[i] : (uint32_t)weights[i / 2] >> i % 2 * 4 & 15;
        word |= field << qx_weight_shift(at->bits, k);
    }
    return word;
}

/* Adding half of a field's range flips its top bit. */
static uint32_t zero_word(const qx_matmul_layout *at)
{
    return (uint32_t)at->zero * (at->bits == 4 ? 0x11111111U : 0x01010101U);
}

/* Writes words [first, end) of one channel. */
static void pack_lane(const qx_matmul_layout *at, const uint8_t *weights, uint64_t start,
                      size_t first, size_t end, uint32_t *lane)
{
    bool has_nibbles = at->bits == 4;
    bool is_consecutive = at->element == 1 && !(has_nibbles && start % 2);
    size_t whole = is_consecutive ? qx_min(end, at->depth / (32 / at->bits)) : 0, i = first;
    const uint8_t *row = weights + start * at->bits / 8;
    uint32_t zero = zero_word(at);
    for (; i < whole; i++) {
        uint32_t word = QX_ELEMENT(uint32_t, row, i);
        lane[i * QX_MATMUL_LANES] = (has_nibbles ? interleave_nibbles(word) : word) ^ zero;
    }
    for (; i < end; i++)
        lane[i * QX_MATMUL_LANES] = gather_word(at, weights, start, i) ^ zero;
}

static void pack_words(const qx_matmul_layout *at, const uint8_t *weights, size_t matrix,
                       size_t left, size_t lanes, uint32_t *words)
{
    enum { CHUNK = 256 }; /* words of each lane: 16 KiB, which stay in the first-level cache */
    uint64_t start = (uint64_t)matrix * at->depth * at->channels + (uint64_t)left * at->channel;
    for (size_t first = 0; first < at->words; first += CHUNK) {
        size_t end = qx_min(first + CHUNK, at->words);
        for (size_t j = 0; j < lanes; j++)
            pack_lane(at, weights, start + (uint64_t)j * at->channel, first, end, words + j);
        for (size_t j = lanes; j < QX_MATMUL_LANES; j++)
            for (size_t i = first; i < end; i++)
                words[i * QX_MATMUL_LANES + j] = zero_word(at);
    }
}

/* The total of each lane's weights in [first, end), modulo 2^32. */
static void add_up(const qx_matmul_layout *at, const uint32_t *words, size_t first, size_t end,
                   uint32_t *restrict totals)
{
    size_t count = 32 / at->bits;
    uint32_t half = 1U << (at->bits - 1), flip = at->zero ? 0 : 0x80808080U;
    uint32_t low = at->bits == 4 ? 0x0F0F0F0FU : UINT32_MAX;
    for (size_t j = 0; j < QX_MATMUL_LANES; j++)
        totals[j] = 0 - half * (uint32_t)(end - first);
    for (size_t index = first / count, k = first; k < end; index++) {
        const uint32_t *line = words + index * QX_MATMUL_LANES;
        uint32_t wanted = 0;
        if (k == index * count && k + count <= end) {
            wanted = UINT32_MAX;
            k += count;
        }
        for (; k < qx_min(end, (index + 1) * count); k++)
            wanted |= (2 * half - 1) << qx_weight_shift(at->bits, k);
#pragma GCC unroll 1 /* a short loop that is unrolled first is never vectorized */
        for (size_t j = 0; j < QX_MATMUL_LANES; j++) {
            uint32_t word = (line[j] ^ flip) & wanted, bytes = (word & low) + ((word & ~low) >> 4);
            uint32_t halves = (bytes & 0x00FF00FFU) + (bytes >> 8 & 0x00FF00FFU);
            totals[j] += (halves & 0xFFFF) + (halves >> 16);
        }
    }
}

/* Copies a panel's scales into it, and works out a hybrid's terms. */
static void pack_blocks(const qx_matmul_layout *at, const uint8_t *scales, size_t left,
                        size_t lanes, uint8_t *panel, float *terms)
{
    size_t blocks = at->depth / at->block_size;
    memset(panel, 0, at->words_at);
    for (size_t b = 0; b < blocks; b++) {
        for (size_t j = 0; j < lanes; j++) {
            size_t from = (left + j) * blocks + b, to = b * QX_MATMUL_LANES + j;
            if (at->scale_bytes == sizeof(float))
                QX_ELEMENT(uint32_t, panel, to) = QX_ELEMENT(uint32_t, scales, from);
            else
                QX_ELEMENT(uint16_t, panel, to) = QX_ELEMENT(uint16_t, scales, from);
        }
        if (!at->is_hybrid)
            continue;
        uint32_t totals[QX_MATMUL_LANES];
        float own[QX_MATMUL_LANES];
        add_up(at, (const void *)(panel + at->words_at), b * at->block_size,
               (b + 1) * at->block_size, totals);
        qx_block_scales_at(at, panel, b, own);
        for (size_t j = 0; j < QX_MATMUL_LANES; j++)
            terms[j] = qx_mul_add(qx_to_float(totals[j]), own[j], terms[j]);
    }
}

static void pack_panel(const qx_pack_job *job, size_t matrix, size_t index)
{
    const qx_matmul_layout *at = job->format;
    const uint8_t *scales = job->constants[QX_OPERAND_SCALES];
    uint8_t *packed = job->out + matrix * at->matrix_bytes;
    uint8_t *panel = packed + index * at->panel_bytes;
    uint32_t *words = (void *)(panel + at->words_at);
    size_t left = qx_min(index * QX_MATMUL_LANES, at->channels);
    size_t lanes = qx_min(QX_MATMUL_LANES, at->channels - left);
    pack_words(at, job->constants[QX_OPERAND_WEIGHTS], matrix, left, lanes, words);
    if (at->type == QX_FLOAT32)
        return;

    uint32_t terms[QX_MATMUL_LANES] = {0};
    float channel_scales[QX_MATMUL_LANES] = {0}, float_terms[QX_MATMUL_LANES] = {0};
    for (size_t j = 0; j < lanes; j++) {
        qx_affine own = {0};
        if (!at->block_size)
            memcpy(&own, scales + (left + j) * sizeof own, sizeof own);
        channel_scales[j] = own.scale;
        terms[j] = (uint32_t)own.zero + (uint32_t)at->zero;
    }
    if (at->block_size)
        pack_blocks(at, scales, left, lanes, panel, float_terms);
    if (at->is_hybrid && at->block_size)
        memcpy(terms, float_terms, sizeof terms);
    else if (at->is_hybrid)
        add_up(at, words, 0, at->depth, terms);
    memcpy(packed + at->terms_at + index * sizeof terms, terms, sizeof terms);
    memcpy(packed + at->scales_at + index * sizeof terms, channel_scales, sizeof channel_scales);
}

static void pack_panels(const qx_pack_job *job, size_t first, size_t end)
{
    const qx_matmul_layout *at = job->format;
    for (size_t part = first; part < end; part++)
        pack_panel(job, part / at->panels, part % at->panels);
}

qx_packing qx_matmul_packing(const qx_matmul_layout *layout)
{
    return (qx_packing){.pack = pack_panels,
                        .format = {layout, sizeof *layout},
                        .operands = 1U << QX_OPERAND_WEIGHTS | 1U << QX_OPERAND_SCALES,
                        .bytes = qx_size_add(qx_size_mul(layout->matrices, layout->matrix_bytes),
                                             QX_MATMUL_SLACK_BYTES),
                        .parts = layout->matrices * layout->panels};
}
