/* The inner loops of the CPU back ends. Kernels cannot fail, keep no state, and touch exactly the
 * elements named, at any alignment. Only panels and sums are aligned, to QX_ALIGNMENT.
 * Strides are in bytes here. */
#ifndef QX_CPU_KERNELS_H
#define QX_CPU_KERNELS_H

#include "primitives/primitive.h"
#include "primitives/routines/routine.h"

/* Output channels are computed QX_LANES at a time, into a strip: int32_t sums[rows][QX_LANES]. */
#define QX_LANES 16

/* The shortest way in which a block's multipliers can be applied. */
typedef enum {
    QX_FORM_GENERAL,
    QX_FORM_RIGHT_SHIFT, /* 8-bit output, double rounding, mantissas >= 0, shifts < 0 */
    QX_FORM_RECTIFIED    /* the same with min >= offset: how negative values round cannot matter */
} qx_stage_form;

/* An output stage for QX_LANES channels. */
typedef struct {
    union {
        struct {
            int32_t mantissa[QX_LANES], shift[QX_LANES];
        };
        struct {
            float slope[QX_LANES], intercept[QX_LANES]; /* in their place, if it is linear */
        };
    };
    int32_t offset, min, max;
    qx_scaling scaling;
    qx_type type;
    qx_stage_form form;
    bool linear; /* set only by fit_stage() */
} qx_stage_block;

/* Takes channels [first, first + cols) of a stage, for 1 <= cols <= QX_LANES. */
void qx_stage_block_init(qx_stage_block *block, const qx_stage *stage, size_t first, size_t cols);

/* out[i][j] = stage(sums[i][j]) for i < rows and j < cols <= QX_LANES. Reads whole strip rows. */
typedef void qx_stage_fn(size_t rows, size_t cols, const int32_t *sums, const qx_stage_block *stage,
                         uint8_t *out, size_t out_stride);

static inline size_t qx_window_depth(const qx_conv *conv)
{
    return conv->y.taps * conv->x.taps * conv->depth;
}

/* The weights and bias of up to QX_LANES output channels, as the caller stores them:
 * w(j, t, k) = data[j * channel + (t * depth + k) * element] - zero. */
typedef struct {
    const uint8_t *data;
    const void *bias; /* int32, or NULL */
    size_t cols, taps, depth, channel, element;
    qx_type type, in_type;
    int32_t zero, in_zero;
} qx_weights;

static inline int32_t qx_bias_at(const qx_weights *w, size_t j)
{
    return w->bias && j < w->cols ? qx_load(w->bias, j, QX_INT32) : 0;
}

/* Where a product finds its input in a band: row i reads tap t at rows[i] + taps[t] bytes. */
typedef struct {
    const uint8_t *band;
    const uint32_t *rows, *taps;
    size_t tap_count, depth;
    size_t row_step; /* if not 0, rows[i] is i times this, and taps[0] is 0 */
} qx_band_view;

#define QX_BAND_SLACK 64 /* readable bytes after a band, whose values do not matter */

/* A product and the two private formats that it reads: the band and the panel. */
typedef struct {
    /* Converts pixels x channels 8-bit values into a dense band, element_bytes to each. A NULL
     * input stands for values that all equal the zero point, which is how padding is made. */
    void (*load)(size_t pixels, size_t channels, const uint8_t *in, size_t in_stride, qx_type type,
                 int32_t zero, void *band);

    size_t (*panel_bytes)(size_t taps, size_t depth); /* a multiple of QX_ALIGNMENT */
    void (*pack)(const qx_weights *weights, void *panel);

    /* For i < rows and j < cols, with x(i, t, k) element k of that tap less the zero point:
     *
     *   sums[i][j] = bias[j] + sum over t < tap_count, k < depth of x(i, t, k) * w(j, t, k)
     *
     * or, for a depthwise kernel, whose depth is 1, of x(i, t, j) * w(j, t, 0).
     * The other lanes of those strip rows may be overwritten. */
    void (*run)(size_t rows, size_t cols, const qx_band_view *in, const void *panel, int32_t *sums);

    uint8_t element_bytes;
    uint8_t tile_rows; /* rows are cheapest in multiples of this */
} qx_product;

/* All that one tile of a product computes from one band: `cols` channels, whose panels follow one
 * another, as do their stages. */
typedef struct {
    size_t rows, cols;
    qx_band_view in;
    qx_type in_type;     /* of the values in the band */
    int32_t in_zero;     /* likewise */
    int32_t weight_zero; /* less 128 for uint8 weights */
    const uint8_t *panels;
    size_t panel_bytes;
    const void *stages;
    uint8_t *out;
    size_t out_stride;
    void *scratch; /* aligned */
} qx_block;

#define QX_PANEL_SLACK 1024 /* readable bytes after a block's panels, of any value */

/* A product that takes a whole block, so as to order its panels and apply the stages itself. */
typedef struct {
    qx_product format; /* without run(). Its load() gives uint8. */
    size_t stage_bytes;
    void (*pack_stage)(const qx_stage_block *block, void *stage);

    /* For blocks of up to `rows`, and the depth of all their taps. A multiple of QX_ALIGNMENT. */
    size_t (*scratch_bytes)(size_t rows, size_t depth);
    void (*run)(const qx_block *block);

    /* Optional. A thread calls them before and after its blocks, which all have this depth. */
    void (*enter)(size_t depth);
    void (*leave)(void);

    bool in_place;           /* it reads no slack, and takes the image itself for a band */
    bool uses_strip;         /* each panel fills one for all the rows, so blocks must be small */
    uint8_t depth_per_cycle; /* roughly its speed, for one row of one panel */

    /* Optional: whether it is worth using for a convolution, in which each set of weights meets
     * this many rows. */
    bool (*takes)(const qx_conv *conv, size_t rows);
} qx_block_product;

/* A depthwise convolution to 8 bits that takes an output row as plain bytes, so that any number of
 * channels fills its vectors. A column is up to QX_COLUMN_BYTES of them, in each row. */
#define QX_COLUMN_BYTES 64

/* Byte i of a column, if its bit is in the mask, finds a tap at byte offset + i of an input row. */
typedef struct {
    uint64_t mask;
    ptrdiff_t offset;
} qx_piece;

/* Horizontal tap t has the pieces [layer * taps + t], with `taps` rounded up to a multiple of 4.
 * A byte that none of them names is in the padding. */
typedef struct {
    size_t offset; /* in an output row */
    uint64_t mask; /* the bytes that it has */
    const qx_piece *pieces;
    size_t layers;
} qx_column;

typedef struct {
    size_t (*panel_bytes)(const qx_conv *conv); /* a multiple of QX_ALIGNMENT */

    /* For columns whose byte i is channel (first + i) % channels. `weights` has all channels. */
    void (*pack)(const qx_conv *conv, const qx_weights *weights, size_t first, void *panel);

    size_t (*scratch_bytes)(const qx_conv *conv, size_t height); /* likewise a multiple */

    /* Output rows [y, y + height) of a column. `image` and `out` point at pixel (0, 0). */
    void (*run)(const qx_conv *conv, const qx_column *column, size_t y, size_t height,
                const uint8_t *image, const void *panel, void *scratch, uint8_t *out);
} qx_column_depthwise;

/* A rectangle of output pixels. */
typedef struct {
    size_t y, x, height, width;
} qx_tile;

/* A 3x3 depthwise convolution that reads the image in place. Needs dilation 1, a horizontal stride
 * of 1 or 2, and windows that overhang the left and right edges by at most one pixel. */
typedef struct {
    size_t panel_bytes;
    void (*pack)(const qx_weights *weights, size_t stride, void *panel);

    /* Computes exactly QX_LANES channels of a tile, stage included. `image` and `out` point at
     * those channels of pixel (0, 0). `sums` is working space, a strip row for each pixel. */
    void (*run)(const qx_conv *conv, const qx_tile *tile, const uint8_t *image, const void *panel,
                const qx_stage_block *stage, int32_t *sums, uint8_t *out);
} qx_depthwise_3x3;

/* The transforms of winograd.c, for a level whose product has plain int16 in its bands and panels.
 * A patch is 2x2 outputs, which read 4x4 inputs and take one product for each of 16 points. */
typedef struct {
    /* In place, over 16 panels `bytes` apart: from tap (y, x) in panel 4y + x, to the points. */
    void (*weights)(size_t bytes, uint8_t *panels);

    /* For a row of patches in a band. Each one's points follow one another in `out`, and have
     * `depth` rounded up to QX_LANES values. */
    void (*inputs)(size_t patches, size_t depth, const uint8_t *band, size_t row_bytes,
                   uint8_t *out, size_t out_stride);

    /* For a row of patches, from strips of each point that are `apart` sums apart, to two rows of
     * pixels in one strip. */
    void (*outputs)(size_t patches, const int32_t *points, size_t apart, const int32_t *bias,
                    int32_t *sums);
} qx_winograd;

/* The same for winograd_row.c. A patch is 4 outputs of a row, which read 6 inputs for each triple
 * of taps, and take one product for each of 6 points. */
typedef struct {
    /* In place, over 6 panels `bytes` apart: from tap t in panel t, to the points. */
    void (*weights)(size_t bytes, uint8_t *panels);

    /* For patches that start every 4 pixels of a band. The points are `apart` bytes apart in `out`,
     * and each has `depth` values, rounded up to QX_LANES, for one patch after another. */
    void (*inputs)(size_t patches, size_t depth, const uint8_t *band, uint8_t *out, size_t apart);

    /* From strips of each point that are `apart` sums apart, to one strip of pixels. */
    void (*outputs)(size_t patches, const int32_t *points, size_t apart, const int32_t *bias,
                    int32_t *sums);
} qx_winograd_row;

/* A non-empty rectangle of 8-bit pixels. */
typedef struct {
    const uint8_t *data;
    size_t rows, cols, row_stride, col_stride;
    qx_type type;
} qx_window;

/* The constants of an elementwise function. Where the result of an 8-bit sum is nearly
 *
 *   (a * factor[0] + b * factor[1] + constant) >> shift,
 *
 * that is the exact result, less the stage's offset, unless the bits shifted out are <= doubt.
 * If doubt is 0 there is no error at all, and the shift is to round as D does. */
typedef struct {
    const qx_map *map;
    qx_stage_block stage;
    struct {
        int32_t factor[2], constant, shift, doubt; /* shift is 0 if there is no such estimate */
    } estimate;
} qx_map_constants;

void qx_map_constants_init(qx_map_constants *constants, const qx_map *map);

/* `count` consecutive elements of a map. `b` is NULL if there is no second input. */
typedef void qx_map_fn(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *out,
                       const qx_map_constants *constants);

/* A span of a routine, and the same columns of the rows that follow it, `rows` in all. */
typedef void qx_routine_fn(const void *args, const qx_span *span, size_t rows);

typedef struct {
    const char *name; /* NULL ends a table */
    qx_routine_fn *run;
} qx_routine_kernel;

typedef struct {
    qx_product product;
    qx_product depthwise;
    qx_depthwise_3x3 depthwise_3x3;
    qx_stage_fn *stage;

    /* Optional, and preferred to those above where they apply. */
    qx_block_product block_products[2]; /* the last that takes it */
    qx_column_depthwise column_depthwise;
    qx_winograd winograd;
    qx_winograd_row winograd_row;

    /* Optional. Replaces a block's multipliers by lines that give the same results, if there are
     * any, which takes a microsecond. A level that has or inherits this must take linear blocks in
     * `stage`, `depthwise_3x3` and pack_stage(). No other kernel is ever given one. */
    void (*fit_stage)(qx_stage_block *block);

    /* sums[i][j] = in[i][j] + col_terms[j] + row_terms[i] for i < rows and j < cols, with `in`
     * int32. There are QX_LANES column terms, and row_terms may be NULL. */
    void (*gather)(size_t rows, size_t cols, const uint8_t *in, size_t in_stride,
                   const int32_t *col_terms, const int32_t *row_terms, int32_t *sums);

    /* For c < channels: sums[c] = start + the sum of channel c over the window. */
    void (*window_sum)(size_t channels, const qx_window *in, int32_t start, int32_t *sums);
    /* out[c] = the largest of channel c over the window, clamped. */
    void (*window_max)(size_t channels, const qx_window *in, int32_t min, int32_t max,
                       uint8_t *out);
    /* out[c] = sums[c] / count, ties away from zero, clamped. Each is a sum of `count` bytes. */
    void (*average)(size_t channels, const int32_t *sums, size_t count, int32_t min, int32_t max,
                    uint8_t *out);
    int32_t (*row_sum)(size_t count, const uint8_t *in, qx_type type);

    /* `rows` rows of a softmax. */
    void (*softmax)(size_t rows, const qx_softmax *softmax, const uint8_t *in, uint8_t *out);

    /* `rows` rows of a layer normalization. `bias` may be NULL. */
    void (*norm)(size_t rows, const qx_norm *norm, const uint8_t *in, const uint8_t *weights,
                 const uint8_t *bias, uint8_t *out);

    /* out[i][j] = in[j][i] for i < rows and j < cols, in bytes. */
    void (*transpose)(size_t rows, size_t cols, const uint8_t *in, ptrdiff_t in_stride,
                      uint8_t *out, ptrdiff_t out_stride);

    qx_map_fn *map[QX_MAP_KINDS];

    const qx_routine_kernel *routines;       /* all of them, from kernels/routines.h */
    const qx_routine_kernel *tuned_routines; /* any that are written by hand to replace those */
} qx_kernels;

/* An instruction-set level. The portable one fills every slot that is not optional; each later one
 * replaces only what it improves. */
typedef struct {
    const char *name;
    unsigned needs; /* QX_CPU_* */
    void (*install)(qx_kernels *kernels);
} qx_level;

/* The levels of this build, slowest first. */
const qx_level *qx_levels(size_t *count);

/* Installs every level whose needs are among `features`. */
void qx_kernels_select(qx_kernels *kernels, unsigned features);

#endif
