/* Elementwise functions. */
#include "cpu/kernels/portable/portable.h"

#include <math.h>

static void copy(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *out,
                 const qx_map_constants *constants)
{
    (void)b;
    memmove(out, a, count * qx_type_size(constants->map->in_type));
}

static void lookup(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *out,
                   const qx_map_constants *constants)
{
    (void)b;
    const uint8_t *table = constants->map->table;
    for (size_t i = 0; i < count; i++)
        out[i] = table[a[i]];
}

static void requantize(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *out,
                       const qx_map_constants *constants)
{
    (void)b;
    const qx_map *map = constants->map;
    for (size_t i = 0; i < count; i++) {
        int32_t centred = qx_wrap((int64_t)qx_load(a, i, map->in_type) - map->binary.zero[0]);
        qx_store(out, i, map->out_type, qx_stage_apply(&constants->stage, 0, centred));
    }
}

static qx_affine affine_at(const qx_map *map, const uint8_t *each, size_t i)
{
    qx_affine affine = map->affine;
    if (each)
        memcpy(&affine, each + i * sizeof affine, sizeof affine);
    return affine;
}

static void quantize(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *out,
                     const qx_map_constants *constants)
{
    const qx_map *map = constants->map;
    for (size_t i = 0; i < count; i++) {
        qx_affine affine = affine_at(map, b, i);
        float x = 0;
        memcpy(&x, a + i * sizeof x, sizeof x);
        x = roundf(x / affine.scale);
        int64_t steps = isnan(x) ? 0 : (int64_t)fmaxf(-0x1p20F, fminf(x, 0x1p20F));
        qx_store(
            out, i, map->out_type,
            qx_clamp(steps + affine.zero, qx_type_min(map->out_type), qx_type_max(map->out_type)));
    }
}

static void dequantize(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *out,
                       const qx_map_constants *constants)
{
    const qx_map *map = constants->map;
    for (size_t i = 0; i < count; i++) {
        qx_affine affine = affine_at(map, b, i);
        float y = (float)(qx_load(a, i, map->in_type) - affine.zero) * affine.scale;
        memcpy(out + i * sizeof y, &y, sizeof y);
    }
}

static void add(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *out,
                const qx_map_constants *constants)
{
    const qx_binary *sum = &constants->map->binary;
    qx_type type = constants->map->in_type;
    for (size_t i = 0; i < count; i++) {
        int32_t x = (qx_load(a, i, type) - sum->zero[0]) * (1 << sum->shift);
        int32_t y = (qx_load(b, i, type) - sum->zero[1]) * (1 << sum->shift);
        int64_t total =
            (int64_t)qx_multiply_double(x, sum->scale[0]) + qx_multiply_double(y, sum->scale[1]);
        qx_store(out, i, type, qx_stage_apply(&constants->stage, 0, qx_wrap(total)));
    }
}

static qx_map_fn *const maps[QX_MAP_KINDS] = {
    [QX_MAP_COPY] = copy,
    [QX_MAP_LOOKUP] = lookup,
    [QX_MAP_REQUANTIZE] = requantize,
    [QX_MAP_QUANTIZE] = quantize,
    [QX_MAP_DEQUANTIZE] = dequantize,
    [QX_MAP_ADD] = add,
};

void qx_portable_map(size_t first, size_t count, const uint8_t *a, const uint8_t *b, uint8_t *out,
                     const qx_map_constants *constants)
{
    const qx_map *map = constants->map;
    if (first < count)
        maps[map->kind](count - first, a + first * qx_map_element_size(map, 1),
                        b ? b + first * qx_map_element_size(map, 2) : NULL,
                        out + first * qx_map_element_size(map, 0), constants);
}

void qx_portable_transpose(size_t rows, size_t cols, const uint8_t *in, ptrdiff_t in_stride,
                           uint8_t *out, ptrdiff_t out_stride)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)rows; i++)
        for (ptrdiff_t j = 0; j < (ptrdiff_t)cols; j++)
            out[i * out_stride + j] = in[j * in_stride + i];
}

void qx_install_portable_maps(qx_kernels *kernels)
{
    memcpy(kernels->map, maps, sizeof maps);
    kernels->transpose = qx_portable_transpose;
}
