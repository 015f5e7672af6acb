/* qx_softmax. */
#include "portable/rows.cl"

/* Interpolates an int16 in a curve of QX_CURVE_WORDS: LOOK of docs/arithmetic.md. */
static inline int look_up(global const int *curve, int v)
{
    int word = curve[256 + (v >> 7)];
    return extend(as_uint(word), 2) + (((word >> 16) * (v & 127) + 64) >> 7);
}

/* E for a value `below` its row's maximum. */
static inline int exp_of(global const int *exps, qx_multiplier m, bool wide, int below)
{
    return wide ? look_up(exps, qx_saturate(32767L + qx_multiply_double(-below, m), 16))
                : exps[below];
}

/* The reciprocal of a row's sum, and the right shift that goes with it. */
static inline int2 invert_sum(long sum, global const int *reciprocals, bool wide, uint out_size)
{
    int bits = 64 - (int)clz(sum);
    if (wide) {
        long normal = bits > 31 ? sum >> (bits - 31) : sum << (31 - bits);
        int fraction = qx_saturate(qx_divide_pow2_up(normal, 14) - (3 << 15), 16);
        return (int2)(look_up(reciprocals, fraction), bits - 1);
    }
    /* Beyond these limits, every result is below one half. */
    int shift = 11 + bits - 8 * (int)out_size;
    if (bits > 32 || shift > 31)
        return 0;
    return (int2)(qx_reciprocal((int)(sum << (32 - bits) & 0x7FFFFFFF), 32), shift);
}

/* `reciprocals` is NULL for 8-bit inputs. Results are `low` and up, to `high`. */
kernel void softmax(global uchar *out, ulong out_offset, global const uchar *in, ulong in_offset,
                    local long *parts, qx_cl_rows rows, global const int *restrict exps,
                    global const int *restrict reciprocals, qx_multiplier m, uint flip,
                    uint out_size, int low, int high, global qx_cl_loop_guard *guard)
{
    bool wide = reciprocals != 0;
    uint size = wide ? 2 : 1;
    portion s = portion_of(rows);
    in += in_offset + s.row * size;
    out += out_offset + s.row * out_size;

    int largest = SHRT_MIN;
    for (uint i = s.first; i < s.end; i += s.step)
        largest = max(largest, load_element(in + i * size, size, flip));
    local const long *maxima = share(parts, s, largest);
    for (uint i = 0; i < s.step; i++)
        largest = max(largest, (int)maxima[i]);

    long part = 0;
    for (uint i = s.first; i < s.end; i += s.step) {
        int e = exp_of(exps, m, wide, largest - load_element(in + i * size, size, flip));
        part += wide ? e : qx_divide_pow2(e, 12);
    }
    long sum = total(share(parts + get_local_size(0), s, part), s);

    int2 inverse = invert_sum(sum, reciprocals, wide, out_size);
    for (uint i = s.first; i < s.end; i += s.step) {
        int e = exp_of(exps, m, wide, largest - load_element(in + i * size, size, flip));
        int scaled = wide ? e * inverse.x : qx_high_mul(inverse.x, e, 32);
        store_element(out + i * out_size, out_size,
                      qx_clamp(low + qx_divide_pow2_up(scaled, inverse.y), low, high));
    }
    check_loops(guard);
}
