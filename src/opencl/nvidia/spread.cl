/* Copies an image whose pixels a GEMM cannot read as aligned words. The copy is dense,
 * has SPAN bytes a pixel, of which the first DEPTH are the image's, and includes its padding:
 *
 *   out[n][y][x][c] = image[n][y - PAD_Y][x - PAD_X][c], or `fill` if there is none
 *
 * SPAN is a multiple of 4, and a row has ROW_UNITS of 16 bytes. A work-item writes one unit. */
kernel void spread(global uchar *out, ulong out_offset, global const uchar *restrict image,
                   ulong image_offset, uint units, uint fill)
{
    uint unit = get_global_id(0), row = unit / ROW_UNITS, y = row % HEIGHT - PAD_Y, words[4];
    if (unit >= units)
        return;
    image += image_offset + (row / HEIGHT * IN_BATCH + y * IN_ROW);
#pragma unroll
    for (int i = 0; i < 4; i++) {
        uint byte = unit % ROW_UNITS * 16 + i * 4, x = byte / SPAN - PAD_X, c = byte % SPAN;
        words[i] = fill;
        if (y < IN_H && x < IN_W) {
            global const uchar *from = image + (x * IN_PIXEL + c);
            words[i] = 0;
#pragma unroll
            for (int j = 0; j < 4; j++)
                words[i] |= c + j < DEPTH ? (uint)from[j] << 8 * j : 0;
        }
    }
    ((global uint4 *)(out + out_offset))[unit] = (uint4)(words[0], words[1], words[2], words[3]);
}
