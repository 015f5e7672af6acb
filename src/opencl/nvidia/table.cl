/* Where a GEMM finds its weights. `table` holds the multipliers, then `used`, and then from a
 * multiple of 128 the packed weights: the panel and the bias. Unless FIXED_WEIGHTS, those are in
 * `packed` instead, once for each batch. */
#if FIXED_WEIGHTS
#define WEIGHT_PARAMETERS global const qx_multiplier *table
#define PACKED_WEIGHTS(used, batch, columns, depth) ((used) + ((depth) + 127) / 128 * 128)
#else
#define WEIGHT_PARAMETERS                                                                          \
    global const qx_multiplier *table, global const uchar *packed, ulong packed_offset
#define PACKED_WEIGHTS(used, batch, columns, depth)                                                \
    (packed + packed_offset + (batch) * ((columns) * ((depth) + 4)))
#endif
