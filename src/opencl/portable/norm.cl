/* qx_norm. */
#include "portable/rows.cl"

/* `bias` may be NULL. */
kernel void normalize_rows(global uchar *out, ulong out_offset, global const uchar *in,
                           ulong in_offset, local long *parts, qx_cl_rows rows,
                           global const uchar *weights, ulong weights_offset,
                           global const uchar *bias, ulong bias_offset, qx_multiplier m,
                           int flat_variance, uint ties_up, global qx_cl_loop_guard *guard)
{
    portion s = portion_of(rows);
    in += in_offset + s.row * 2;
    out += out_offset + s.row * 2;

    long sum = 0, squares = 0, length = rows.length;
    for (uint i = s.first; i < s.end; i += s.step) {
        int x = load_element(in + i * 2, 2, 0);
        sum += x;
        squares += x * x;
    }
    sum = total(share(parts, s, sum), s);
    squares = total(share(parts + get_local_size(0), s, squares), s);

    long mean = 1024 * sum / length;
    long variance = ((1 << 20) / rows.length * squares - mean * mean) / (1 << 20);
    qx_multiplier inverse_deviation = qx_inverse_sqrt(variance < 1 ? flat_variance : (int)variance);
    for (uint i = s.first; i < s.end; i += s.step) {
        int centred = 1024 * load_element(in + i * 2, 2, 0) - (int)mean;
        int t = wrapping_mul(qx_multiply_double(centred, inverse_deviation),
                             load_element(weights + weights_offset + i * 2, 2, 0));
        if (bias)
            t = wrapping_add(t, load_element(bias + bias_offset + i * 4L, 4, 0));
        t = ties_up ? (int)qx_divide_pow2_up(t, 10) : qx_divide_pow2(t, 10);
        store_element(out + i * 2, 2, qx_saturate(qx_multiply_double(t, m), 16));
    }
    check_loops(guard);
}
