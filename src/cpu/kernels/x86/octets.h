/* The AVX2 GEMM on bytes, for inputs that are mostly small, as a network's activations are.
 *
 * vpmaddubsw multiplies twice as many values as vpmaddwd, but its 16-bit results saturate. They
 * cannot, whatever the weights, while the inputs that go into one of them add up to little enough.
 * So a row is cut into octets of eight inputs, and every octet is tested. One that is too large is
 * an outlier: it keeps the low three bits of its values, and the high five are multiplied apart.
 * Both parts are then small enough. A 16-bit sum has four products if that leaves few outliers,
 * which is fastest, or else two. If even that leaves too many, the block is widened to int16.
 * Sums of two take neighbouring inputs. Sums of four take inputs 0 1 4 5, and 2 3 6 7.
 *
 * The instruction takes one unsigned operand and one signed. Inputs whose zero point is near the
 * bottom of their range are the unsigned one. The others are centred near it, and are the signed
 * one:
 *
 *             input       weight  the inputs of a sum total at most  so its size is at most
 *   unsigned  u           int8    255                                255 * 128
 *   centred   u - centre  uint8   127, for each sign                 127 * 255
 *
 * where u is the input as uint8. Panels are those of quads.h, with the taps joined. */
#ifndef QX_CPU_KERNELS_X86_OCTETS_H
#define QX_CPU_KERNELS_X86_OCTETS_H

#include "cpu/kernels/x86/quads.h"

enum {
    OCTET = 8,
    MICROTILE_ROWS = 4, /* 8 registers accumulate, 4 hold weights, and 4 the 16-bit sums */
    HIGH_SHIFT = 3      /* four low parts total at most 28, and four high parts 124 */
};

typedef struct {
    uint32_t row, weights; /* byte offsets of its row in a strip, and of its weights in a panel */
    uint8_t high[OCTET];   /* an input is (high << HIGH_SHIFT) + what is left in the row */
} outlier;

/* The rows of a block, each with its taps end to end and zeros to fill its last octet. */
typedef struct {
    size_t count, stride;
    int32_t centre;  /* 0 for unsigned inputs */
    uint8_t *values; /* with room to fill a last microtile, and QX_ALIGNMENT bytes more */
    uint64_t *flags; /* a bit for each octet, set if it is an outlier */
} octet_rows;

/* The centre for inputs of this type and zero point, or 0 if they are to be unsigned. It is a
 * little toward the middle of the range, since the mean of the values lies that way. */
static inline int32_t centre_of(qx_type type, int32_t zero)
{
    enum {
        LEAST_ZERO = 32, /* below it, unsigned inputs have more room */
        PULL = 5         /* the centre is one fifth of the way to the middle */
    };
    zero += unsigned_shift(type);
    return zero >= LEAST_ZERO && zero <= UINT8_MAX ? zero + (128 - zero) / PULL : 0;
}

/* All of AVX2's GEMMs on bytes read these panels, so that every shape shares them. */
extern const qx_panel_format qx_avx2_octet_panels;

/* The zero point of the weights as the panels have them. */
static inline int32_t panel_zero(const qx_block *block, int32_t centre)
{
    return block->weight_zero + (centre ? 128 : 0);
}

/* Each panel fills a strip for all the rows of a block, and 144 rows keep that to 9 KiB. The rows
 * are a multiple of 12, and so of both the microtile here and that of avx2_gemm_s16.c. Their bytes
 * fit a quarter of a second-level cache of 512 KiB, as on Zen 3, where these were tuned. */
#define QX_OCTET_BLOCK_SIZES                                                                       \
    .microtile_rows = 12, .depth_per_cycle = 2, .most_rows = 144, .row_multiple = 1,               \
    .band_bytes = (size_t)128 * 1024, .least_input_bytes = (size_t)128 * 1024,                     \
    .cached_weight_bytes = (size_t)1024 * 1024, .prepares_rows = true

/* For the kernels of a few rows. They are one block, unless threads divide them or their band is
 * very deep. Several panels are requantized at once, so as to fill the vectors. */
enum { FEW_ROWS = MICROTILE_ROWS, FEW_ROWS_COLS = 8 * QX_PANEL_COLS };
#define QX_FEW_ROWS_SIZES                                                                          \
    .microtile_rows = 1, .depth_per_cycle = 2, .least_rows = FEW_ROWS, .most_rows = FEW_ROWS,      \
    .row_multiple = 1, .band_bytes = (size_t)128 * 1024

/* Fills in the values, from the first rows->count rows of the block. */
void qx_gather_octets(const qx_block *block, const octet_rows *rows);

/* Fills in the flags for sums of two products or of four, and gives the number of outliers. */
size_t qx_flag_outliers(const octet_rows *rows, size_t products);

/* terms[i] = factor * the sum of row i, and anything in the rest of the last microtile's. It must
 * come before qx_split_outliers(). */
void qx_sum_octets(const octet_rows *rows, int32_t factor, int32_t *terms);

/* Moves the high parts of the `count` outliers from the values to a list. */
void qx_split_outliers(const octet_rows *rows, size_t count, outlier *list);

/* Computes a block of these panels by way of int16, which no input can slow. */
void qx_avx2_compute_widened(const qx_block *block);
size_t qx_widened_scratch_bytes(size_t rows, size_t depth);

#endif
