/* RFFT2D. */
#include "primitives/routines/fourier.h"

#include "ops/constant.h"
#include "ops/known.h"
#include "ops/routine.h"

enum {
    FLOAT_DIGITS = 24,
    MOST_POINTS = 1 << 24, /* which leaves twelve bits below the last digit of the largest float */
    SERIES_TERMS = 10      /* of a sine or cosine of up to pi / 4, for 64 bits */
};

static qx_status check(const qx_node *node)
{
    QX_TRY(qx_expect_type(qx_input(node, 0), QX_FLOAT32_BIT, "input", node->why));
    QX_TRY(qx_expect_type(qx_input(node, 1), QX_INDEX_TYPES, "lengths", node->why));
    return qx_expect_type(qx_output(node), QX_COMPLEX64_BIT, "output", node->why);
}

/* cos(x) + i sin(x) for x = 2 pi k / turn, at most pi / 4. The series are summed in integers, since
 * the C library's functions have too few digits, and differ between machines. */
static qx_complex point_in_first_octant(size_t k, size_t turn)
{
    const uint64_t quarter_pi = 0xC90FDAA22168C235U; /* times 2^64, as x is */
    const uint64_t one = (uint64_t)1 << QX_TWIDDLE_BITS;
    uint64_t x = quarter_pi / turn * 8 * k + quarter_pi % turn * 8 * k / turn;
    uint64_t square = qx_high_product(x, x), cosine = one, sine = one;
    for (uint64_t n = 2 * (uint64_t)SERIES_TERMS; n; n -= 2) {
        cosine = one - qx_high_product(cosine, square) / (n * (n - 1));
        sine = one - qx_high_product(sine, square) / (n * (n + 1));
    }
    return (qx_complex){.re = (int64_t)cosine, .im = (int64_t)qx_high_product(sine, x)};
}

/* The other three octants of half a turn are reflections of the first. */
static qx_operand make_twiddles(qx_program *program, size_t turn)
{
    qx_operand place;
    size_t half = turn / 2, quarter = turn / 4;
    qx_complex *twiddles = qx_new_table(program, half + 1, sizeof *twiddles, &place);
    for (size_t k = 0; twiddles && k <= turn / 8; k++) {
        qx_complex z = point_in_first_octant(k, turn);
        twiddles[quarter - k] = (qx_complex){.re = z.im, .im = -z.re};
        twiddles[quarter + k] = (qx_complex){.re = -z.im, .im = -z.re};
        twiddles[half - k] = (qx_complex){.re = -z.re, .im = -z.im};
        twiddles[k] = (qx_complex){.re = z.re, .im = -z.im};
    }
    return place;
}

static qx_status read_lengths(const qx_node *node, size_t lengths[2])
{
    QX_TRY(qx_input_sizes(node, 1, "lengths", 1, lengths, 2));
    for (size_t i = 0; i < 2; i++)
        if (lengths[i] & (lengths[i] - 1))
            return QX_FAIL(node->why, QX_UNSUPPORTED, "length %zu is not a power of two",
                           lengths[i]);
    if (qx_size_mul(lengths[0], lengths[1]) > MOST_POINTS)
        return QX_FAIL(node->why, QX_UNSUPPORTED,
                       "%zu by %zu exceeds the limit of %d points in a transform", lengths[0],
                       lengths[1], MOST_POINTS);
    return QX_OK;
}

static qx_status lower(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0), out;
    size_t lengths[2], rank = in.shape.rank;
    if (rank < 2)
        return QX_FAIL(node->why, QX_INVALID, "input has shape %s, expected rank 2 or more",
                       qx_shape_text(&in.shape).text);
    QX_TRY(read_lengths(node, lengths));
    qx_shape shape = in.shape;
    shape.dims[rank - 2] = lengths[0];
    shape.dims[rank - 1] = lengths[1] / 2 + 1;
    QX_TRY(qx_place_output(node, &shape, &out));

    size_t images = qx_axes_elements(&shape, 0, rank - 2), points = lengths[0] * lengths[1];
    size_t bins = qx_axes_elements(&shape, rank - 2, rank);
    size_t stages = (size_t)(63 - qx_leading_zeros(points)); /* each can double the largest value */
    qx_fourier_args args = {.in_height = (uint32_t)in.shape.dims[rank - 2],
                            .in_width = (uint32_t)in.shape.dims[rank - 1],
                            .height = (uint32_t)lengths[0],
                            .width = (uint32_t)lengths[1],
                            .turn = (uint32_t)qx_max(lengths[0], lengths[1]),
                            .spare_bits = (uint32_t)(QX_SPECTRUM_BITS - FLOAT_DIGITS - stages)};
    qx_operand twiddles = make_twiddles(node->program, args.turn);
    qx_operand spectra =
        qx_program_temporary(node->program, qx_size_mul(images, (bins + 1) * sizeof(qx_complex)));
    qx_routine transform = {QX_ROUTINE(fourier, &args), .rows = images, .cols = 1,
                            .cycles = points * (8 + 2 * stages)};
    qx_routine rounding = {QX_ROUTINE(fourier_round, &args), .rows = images, .cols = 2 * bins,
                           .cycles = 2};
    QX_TRY(qx_emit_routine(node, transform, QX_OPERANDS(spectra, in.place, twiddles)));
    return qx_emit_routine(node, rounding, QX_OPERANDS(out.place, spectra));
}

const qx_op_def qx_op_rfft2d = {
    .name = "RFFT2D",
    .required_inputs = 2,
    .most_inputs = 2,
    .known_inputs = 1 << 1,
    .check = check,
    .lower = lower,
};
