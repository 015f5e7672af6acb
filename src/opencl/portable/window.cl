/* Sums and maxima over windows: qx_pooling and qx_reduce. */
#include "portable/stage.cl"

/* The taps of output o that are inside the image: the first, and one past the last. */
static inline uint2 clip_window(qx_cl_axis axis, uint o)
{
    uint start = o * axis.stride;
    return (uint2)(max(start, axis.pad), min(start + axis.taps, axis.pad + axis.in)) - axis.pad;
}

/* The mean of stored bytes, with ties away from zero, from the sum of the flipped ones. */
static inline int4 average(uint4 sum, uint count, uint flip)
{
    int4 stored = as_int4(sum + count * (flip & 0x80));
    uint4 size = (abs(stored) + count / 2) / count;
    return as_int4(select(size, -size, stored < 0));
}

/* Each work-item does 16 channels of one output pixel. */
static inline void pool(global uchar *out, global const uchar *in, const qx_cl_pooling *p,
                        bool mean)
{
    uint n = get_global_id(0);
    if (n >= p->items)
        return;
    uint channel = split(&n, p->vectors) * 16, count = p->channels - channel;
    uint ox = split(&n, p->width), oy = split(&n, p->height);
    uint2 rows = clip_window(p->images.y, oy), cols = clip_window(p->images.x, ox);
    in += n * p->images.in_batch + channel;

    int4 first = mean ? 0 : -128, results[4] = {first, first, first, first};
    for (uint y = rows.x; y < rows.y; y++) {
        for (uint x = cols.x; x < cols.y; x++) {
            uint4 v = p->flip ^ load_vector(in + (long)y * p->images.y.in_stride +
                                                (long)x * p->images.x.in_stride,
                                            count);
            uint words[4] = {v.x, v.y, v.z, v.w};
#pragma unroll
            for (uint i = 0; i < 4; i++) {
                int4 values = unpack_bytes(words[i]);
                results[i] = mean ? as_int4(as_uint4(results[i]) + as_uint4(values))
                                  : max(results[i], values);
            }
        }
    }

    uint taps = (rows.y - rows.x) * (cols.y - cols.x), words[4];
#pragma unroll
    for (uint i = 0; i < 4; i++) {
        int4 stored = mean ? average(as_uint4(results[i]), taps, p->flip)
                           : results[i] + (int)(p->flip & 0x80);
        words[i] = pack_bytes(clamp(stored, (int4)p->min, (int4)p->max));
    }
    store_vector(out + n * p->images.out_batch + (long)oy * p->images.y.out_stride +
                     (long)ox * p->images.x.out_stride + channel,
                 count, (uint4)(words[0], words[1], words[2], words[3]));
}

kernel void pool_max(global uchar *out, ulong out_offset, global const uchar *restrict in,
                     ulong in_offset, qx_cl_pooling pooling)
{
    pool(out + out_offset, in + in_offset, &pooling, false);
}

kernel void pool_average(global uchar *out, ulong out_offset, global const uchar *restrict in,
                         ulong in_offset, qx_cl_pooling pooling)
{
    pool(out + out_offset, in + in_offset, &pooling, true);
}

/* Sums down columns, four to a work-item; neighbours take neighbouring quads. `start` makes up for
 * the flip. With `mean`, it is an average pool over whole images, and the stage only clamps. */
kernel void sum_columns(global uchar *out, ulong out_offset, global const uchar *restrict in,
                        ulong in_offset, local uint4 *parts, qx_cl_rows sums, qx_cl_stage stage,
                        uint flip, uint start, qx_cl_divisor quads, uint inner, uint mean)
{
    uint id = get_local_id(0), items = get_local_size(0), across = items >> sums.slice_bits;
    uint outer = group_number() * across + id % across;
    bool exists = outer < sums.count;
    uint col = split(&outer, quads) * 4;
    in += in_offset + (long)outer * sums.length * inner + col;

    uint4 sum = 0;
    for (uint j = id / across; exists && j < sums.length; j += 1u << sums.slice_bits)
        sum += as_uint4(unpack_bytes(load_word(in + (long)j * inner, inner - col) ^ flip));
    parts[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (exists && id < across) {
        uint4 total = 0;
        for (uint i = id; i < items; i += across)
            total += parts[i];
        int4 values =
            mean ? clamp(average(total, sums.length, flip), (int4)stage.min, (int4)stage.max)
                 : apply_stage_quad(stage, load_multipliers(stage, 0, 0, 1), total + start);
        store_quad(out + out_offset + ((long)outer * inner + col) * stage.size, inner - col,
                   stage.size, values);
    }
}

/* Sums along rows; neighbours take neighbouring words of one row. */
kernel void sum_rows(global uchar *out, ulong out_offset, global const uchar *restrict in,
                     ulong in_offset, local uint *parts, qx_cl_rows sums, qx_cl_stage stage,
                     uint flip, uint start)
{
    uint id = get_local_id(0), slices = 1u << sums.slice_bits, slice = id & (slices - 1);
    uint row = get_global_id(0) >> sums.slice_bits, sum = 0;
    in += in_offset + (long)row * sums.length;
    for (uint j = slice * 4; row < sums.count && j < sums.length; j += slices * 4) {
        uint count = min(sums.length - j, 4u);
        int4 v = unpack_bytes(load_word(in + j, count) ^ flip >> (32 - 8 * count));
        sum += as_uint(v.x + v.y + v.z + v.w);
    }
    parts[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (row < sums.count && slice == 0) {
        uint total = start;
        for (uint i = 0; i < slices; i++)
            total += parts[id + i];
        store_element(out + out_offset + (long)row * stage.size, stage.size,
                      apply_stage(stage, stage.multiplier, as_int(total)));
    }
}
