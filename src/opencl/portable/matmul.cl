/* qx_matmul, with no local memory. The driver defines the BITS of a weight, and HYBRID.
 *
 * A work-item has ROWS rows, and the same lane in each of PANELS panels. So 16 neighbours read a
 * whole line of words, and the same values. Rows and channels past the last repeat it, and are not
 * stored. */
#include "portable/access.cl"
#include "portable/binary32.cl"
#include "primitives/routines/hybrid_stage.h"

#define ROWS QX_CL_MATMUL_ROWS
#define PANELS QX_CL_MATMUL_PANELS
#define LANES 16
#define PER_WORD (32 / BITS)
#define EACH_ROW _Pragma("unroll") for (uint i = 0; i < ROWS; i++)
#define EACH_PANEL _Pragma("unroll") for (uint c = 0; c < PANELS; c++)

typedef struct {
    qx_in matrix;
    uint channels[PANELS], words[PANELS]; /* the latter are offsets in the matrix */
} item_weights;

static inline uint word_at(const qx_cl_matmul *p, const item_weights *w, uint c, uint index)
{
    return *(global const uint *)(w->matrix + (w->words[c] + index * p->word_bytes));
}

/* Stored weight `place` of a word. */
static inline uint field_of(uint word, uint place)
{
    return word >> (place % 4 * 8 + (BITS == 4 ? place & 4 : 0)) & (uint)((1UL << BITS) - 1);
}

static inline uint term_of(const qx_cl_matmul *p, const item_weights *w, uint c)
{
    return QX_ELEMENT(uint, w->matrix + p->terms_at, w->channels[c]);
}

/* Of a block, or else of the channel. */
static inline float scale_of(const qx_cl_matmul *p, const item_weights *w, uint c, uint block)
{
    uint j = w->channels[c], place = block * LANES + j % LANES;
    qx_in panel = w->matrix + j / LANES * p->panel_bytes;
    if (!p->scale_bytes)
        return qx_get_float(w->matrix + p->scales_at, j);
    return p->scale_bytes == 2 ? qx_widen_half(QX_ELEMENT(ushort, panel, place))
                               : qx_get_float(panel, place);
}

/* Each form of compute() is given the addends in `results`, and adds the products to them. */
#if HYBRID

/* Sums of the values [first, end) with their weights. `rows` are offsets in the values. */
static inline void add_up(const qx_cl_matmul *p, const item_weights *w, qx_in values,
                          const uint *rows, uint first, uint end, uint *sums)
{
    EACH_ROW EACH_PANEL sums[i * PANELS + c] = 0;
    for (uint index = first / PER_WORD; index * PER_WORD < end; index++) {
        uint words[PANELS];
        EACH_PANEL words[c] = word_at(p, w, c, index);
#pragma unroll
        for (uint place = 0; place < PER_WORD; place++) {
            uint k = index * PER_WORD + place;
            int x[ROWS];
            EACH_ROW x[i] = k >= first && k < end ? (char)values[(size_t)rows[i] + k] : 0;
            EACH_ROW EACH_PANEL sums[i * PANELS + c] +=
                as_uint(x[i] * ((int)field_of(words[c], place) - (1 << (BITS - 1))));
        }
    }
}

static inline void compute(const qx_cl_matmul *p, const item_weights *w, qx_in in, const uint *rows,
                           float *results)
{
    uint sums[ROWS * PANELS];
    float scaled[ROWS * PANELS] = {0};
    NOT_VECTORIZED for (uint k = 0, block = 0; k < p->depth; k += p->block_size, block++)
    {
        add_up(p, w, in + p->values_at, rows, k, k + p->block_size, sums);
        EACH_PANEL
        {
            float scale = scale_of(p, w, c, block);
            EACH_ROW scaled[i * PANELS + c] = qx_mul_add(qx_to_float(as_int(sums[i * PANELS + c])),
                                                         scale, scaled[i * PANELS + c]);
        }
    }
    EACH_ROW EACH_PANEL
    {
        size_t row = rows[i] / p->depth, at = i * PANELS + c;
        float scale = qx_get_float(in, 2 * row);
        uint zero = QX_ELEMENT(uint, in, 2 * row + 1), term = term_of(p, w, c);
        if (p->scale_bytes)
            results[at] = qx_blockwise_result(scaled[at], scale, zero, as_float(term), results[at]);
        else
            results[at] = qx_add(qx_hybrid_value((qx_hybrid_scaling)p->scaling, sums[at], scale,
                                                 zero, scale_of(p, w, c, 0), term),
                                 results[at]);
    }
}

#else

static inline void compute(const qx_cl_matmul *p, const item_weights *w, qx_in in, const uint *rows,
                           float *results)
{
    uint words[PANELS] = {0}, zeros[PANELS] = {0};
    float scales[PANELS] = {0}, sums[ROWS * PANELS] = {0};
    EACH_PANEL zeros[c] = BITS < 32 ? term_of(p, w, c) : 0;
    uint at = 0, piece_end = p->piece, block = 0, block_end = 0;
    NOT_VECTORIZED for (uint k = 0; k < p->depth; k++, at++)
    {
        if (k == piece_end) {
            at += p->piece_stride - p->piece;
            piece_end += p->piece;
        }
        if (BITS < 32 && k == block_end) {
            EACH_PANEL scales[c] = scale_of(p, w, c, block);
            block++;
            block_end += p->block_size;
        }
        if (k % PER_WORD == 0)
            EACH_PANEL words[c] = word_at(p, w, c, k / PER_WORD);
        float x[ROWS];
        EACH_ROW x[i] = qx_get_float(in, (size_t)rows[i] + at);
        EACH_PANEL
        {
            float weight =
                BITS == 32
                    ? as_float(words[c])
                    : qx_mul(qx_to_float(as_int(field_of(words[c], k % PER_WORD) - zeros[c])),
                             scales[c]);
            EACH_ROW sums[i * PANELS + c] = qx_mul_add(x[i], weight, sums[i * PANELS + c]);
        }
    }
    EACH_ROW EACH_PANEL results[i * PANELS + c] =
        qx_add(sums[i * PANELS + c], results[i * PANELS + c]);
}

#endif

kernel void matmul(global uchar *out, ulong out_offset, global const uchar *restrict in,
                   ulong in_offset, global const uchar *restrict weights, ulong weights_offset,
                   global const uchar *addend, ulong addend_offset, global const uint2 *matrices,
                   LARGE_STRUCT(qx_cl_matmul, p), global qx_cl_loop_guard *guard)
{
    LOAD_LARGE_STRUCT(qx_cl_matmul, p);
    uint item = (uint)get_global_id(0), n = item / LANES;
    if (item >= p.items)
        return;
    uint left = split(&n, p.col_tiles) * PANELS * LANES + item % LANES;
    uint top = split(&n, p.row_tiles) * ROWS;

    item_weights w;
    w.matrix = weights + weights_offset + (ulong)matrices[n].y * p.matrix_bytes;
    EACH_PANEL
    {
        uint j = w.channels[c] = min(left + c * LANES, p.channels - 1);
        w.words[c] = j / LANES * p.panel_bytes + p.words_at + j % LANES * p.lane_bytes;
    }
    uint rows[ROWS];
    EACH_ROW
    {
        uint line = min(top + i, p.rows - 1), column = split(&line, p.line_rows);
        rows[i] = matrices[n].x + line * p.line + column * p.row;
    }

    float results[ROWS * PANELS] = {0};
    size_t first_row = (size_t)n * p.rows;
    if (p.has_addend)
        EACH_ROW EACH_PANEL results[i * PANELS + c] =
            qx_get_float(addend + addend_offset,
                         (first_row + min(top + i, p.rows - 1)) * p.addend_stride + w.channels[c]);
    compute(&p, &w, in + in_offset, rows, results);
    EACH_ROW EACH_PANEL
    {
        if (top + i < p.rows && left + c * LANES < p.channels)
            qx_put_float(out + out_offset, (first_row + top + i) * p.channels + w.channels[c],
                         qx_clamp_float(results[i * PANELS + c], p.low, p.high));
    }
    check_loops(guard);
}
