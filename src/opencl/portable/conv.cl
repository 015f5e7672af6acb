/* What the kernels of qx_conv share. A matrix has a row for each output pixel and a column for each
 * channel of a group. Its weights are packed as in weights.cl.h. */
#include "portable/stage.cl"

/* The residual is NULL if there is none. */
#define CONV_PARAMETERS                                                                            \
    global uchar *out, ulong out_offset, global const uchar *restrict image, ulong image_offset,   \
        global const uchar *restrict residual, ulong residual_offset,                              \
        global const qx_multiplier *restrict per_channel, qx_cl_conv conv,                         \
        global const uint *restrict packed, ulong packed_offset

#ifdef DOT_ARM
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#endif

/* The sum of the products of four int8 pairs. */
static inline uint dot_words(uint a, uint b)
{
#if defined(DOT_KHR)
    return as_uint(dot_4x8packed_ss_int(a, b));
#elif defined(DOT_ARM)
    return as_uint(arm_dot(as_char4(a), as_char4(b)));
#else
    int4 products = unpack_bytes(a) * unpack_bytes(b);
    return as_uint(products.x + products.y + products.z + products.w);
#endif
}

static inline uint4 dot_quad(uint a, uint4 b)
{
    return (uint4)(dot_words(a, b.x), dot_words(a, b.y), dot_words(a, b.z), dot_words(a, b.w));
}

static inline uint sum_bytes(uint word)
{
    return dot_words(word, 0x01010101u);
}

/* Where a matrix starts: its image, its group, and its weights. */
typedef struct {
    uint image, group;
    long weights;
} matrix;

static inline matrix matrix_at(const qx_cl_conv *conv, uint number)
{
    matrix m = {number, 0, (long)number * (conv->words + 1) * conv->pitch};
    m.group = split(&m.image, conv->groups);
    return m;
}

/* A row's image, its first tap, and its output's offset. */
typedef struct {
    uint image, y, x;
    long out;
} pixel;

static inline pixel pixel_at(const qx_cl_conv *conv, matrix m, uint row)
{
    uint x = split(&row, conv->width), y = split(&row, conv->height), image = m.image + row;
    pixel p = {image, y * conv->images.y.stride - conv->images.y.pad,
               x * conv->images.x.stride - conv->images.x.pad,
               image * conv->images.out_batch + (long)y * conv->images.y.out_stride +
                   (long)x * conv->images.x.out_stride};
    return p;
}

static inline uint padding_word(const qx_cl_conv *conv)
{
    return (as_uint(conv->in_zero) & 0xFF) * 0x01010101u;
}

/* The four int8 inputs that meet word k of the weights, for the window whose first tap is (y, x).
 * `group` points at the group's first channel in the image. */
static inline uint gather(const qx_cl_conv *conv, global const uchar *group, uint y, uint x, uint k)
{
    if (k >= conv->words)
        return 0;
    uint channel = split(&k, conv->tap_words) * 4, count = conv->depth - channel;
    x += split(&k, conv->x_taps) * conv->images.x.dilation;
    y += k * conv->images.y.dilation;
    uint word = padding_word(conv);
    if (y < conv->images.y.in && x < conv->images.x.in)
        word = conv->flip ^ load_word(group + (long)y * conv->images.y.in_stride +
                                          (long)x * conv->images.x.in_stride + channel,
                                      count);
    return count < 4 ? word & ((1u << 8 * count) - 1) : word;
}

/* Finishes min(count, 4) sums, whose outputs start `at` bytes into the output and the residual. */
static inline void store_sums(const qx_cl_conv *conv, global uchar *out,
                              global const uchar *residual, long at, uint count, multiplier_quad m,
                              uint4 sums)
{
    int4 values = apply_stage_quad(conv->stage, m, sums);
    if (residual) {
        uint own = pack_bytes(values), other = load_word(residual + at, count);
        values = add_words(conv->residual, conv->product_is_second ? other : own,
                           conv->product_is_second ? own : other);
    }
    store_quad(out + at, count, SIZE_OF(conv->stage), values);
}
