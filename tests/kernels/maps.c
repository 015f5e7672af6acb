/* Elementwise functions, and transposition. */
#include "kernels/draw.h"

#include <float.h>
#include <math.h>

enum { PAIRS = 256 * 256 };

static size_t draw_length(trial *t)
{
    return draw_count(t, 270, 4096);
}

/* Runs the map in the trial's slot; sometimes in place, over either input. */
static void run_map(trial *t, qx_map map, size_t count, const uint8_t *a, const uint8_t *b)
{
    qx_map_fn *kernel = *(qx_map_fn *const *)t->slot;
    map.kind = (qx_map_kind)t->variant;
    map.walk = (qx_walk){1, {count}, {{1}, {1}, {1}}};
    qx_map_constants constants;
    qx_map_constants_init(&constants, &map);
    describe(t, "%s%zu %s to %s%s", t->shape[0] ? ", " : "", count, qx_type_name(map.in_type),
             qx_type_name(map.out_type), constants.estimate.shift ? ", estimated" : "");
    if (map.binary.stage.type)
        describe_stage(t, &constants.stage);

    size_t size = qx_map_element_size(&map, 0), shared = one_in(t, 2) ? draw_size(t, 1, 2, 0) : 0;
    uint8_t *out = output_buffer(t, count * size, 1);
    const uint8_t **input = shared == 1 ? &a : &b;
    if (shared && *input && qx_map_element_size(&map, shared) == size) {
        *input = memcpy(out, *input, count * size);
        describe(t, ", over input %zu", shared);
    }
    CALL(t, kernel(count, a, b, out, &constants));
    result(t, out, count * size);
}

static void check_copy(trial *t)
{
    size_t count = draw_length(t);
    qx_type type = draw_type(t, QX_8_OR_16_BIT | QX_TYPE_BIT(QX_FLOAT32) | QX_TYPE_BIT(QX_INT64));
    const uint8_t *in = random_buffer(t, count * qx_type_size(type));
    run_map(t, (qx_map){.in_type = type, .out_type = type}, count, in, NULL);
}

static void check_lookup(trial *t)
{
    size_t count = draw_length(t);
    qx_map map = {.table = random_buffer(t, 256)};
    map.in_type = draw_type(t, QX_8_BIT);
    map.out_type = draw_type(t, QX_8_BIT);
    run_map(t, map, count, random_buffer(t, count), NULL);
}

static void check_requantize(trial *t)
{
    size_t count = draw_length(t);
    qx_map map = {.in_type = draw_type(t, QX_8_OR_16_BIT | QX_TYPE_BIT(QX_INT32))};
    size_t size = qx_type_size(map.in_type);
    map.binary.zero[0] = draw_value(t, map.in_type);
    map.binary.stage = draw_stage(t, 8 * (int)size - 1, NULL);
    map.out_type = map.binary.stage.type;
    run_map(t, map, count, random_buffer(t, count * size), NULL);
}

/* A power of two, which makes ties, or any other scale. */
static float draw_scale(trial *t, int least, int most)
{
    float mantissa =
        one_in(t, 2) ? 1 : (float)draw_int(t, 1 << 23, (1 << 24) - 1, 12345678) / 0x1p23F;
    return ldexpf(mantissa, draw_int(t, least, most, -5));
}

/* Gives the map one scale and zero point and returns NULL, or returns one for each element. */
static const uint8_t *draw_affines(trial *t, qx_map *map, qx_type type, size_t count)
{
    int reach = one_in(t, 8) ? 126 : 12;
    if (!one_in(t, 3)) {
        map->affine.scale = draw_scale(t, -reach, reach);
        map->affine.zero = draw_value(t, type);
        describe(t, "scale %a, zero point %ld", map->affine.scale, (long)map->affine.zero);
        return NULL;
    }
    describe(t, "a scale for each element");
    uint8_t *each = buffer(t, count * sizeof(qx_affine), 1);
    for (size_t i = 0; i < count; i++) {
        qx_affine affine = {.scale = one_in(t, 32) ? 0 : draw_scale(t, -reach, reach)};
        affine.zero = draw_value(t, type);
        memcpy(each + i * sizeof affine, &affine, sizeof affine);
    }
    return each;
}

/* Mostly in or near the range of the type: on a tie, next to one, or anywhere. */
static float draw_real(trial *t, qx_affine affine, qx_type type)
{
    static const float specials[] = {NAN,      -NAN,    INFINITY, -INFINITY,    FLT_MAX,
                                     -FLT_MAX, 0x1p31F, -0x1p31F, FLT_TRUE_MIN, -0.0F};
    if (one_in(t, 10))
        return specials[rng_size(&t->random, 0, COUNT(specials) - 1)];
    int32_t steps =
        rng_range(&t->random, qx_type_min(type) - 3, qx_type_max(type) + 3) - affine.zero;
    if (one_in(t, 8))
        steps = rng_range(&t->random, -1, 0);
    if (!one_in(t, 2))
        return ((float)steps + (float)rng_next(&t->random) * 0x1p-32F) * affine.scale;
    float tie = ((float)steps + 0.5F) * affine.scale;
    return one_in(t, 2) ? tie : nextafterf(tie, one_in(t, 2) ? INFINITY : -INFINITY);
}

static void check_quantize(trial *t)
{
    size_t count = draw_length(t);
    qx_map map = {.in_type = QX_FLOAT32, .out_type = draw_type(t, QX_8_OR_16_BIT)};
    const uint8_t *each = draw_affines(t, &map, map.out_type, count);
    uint8_t *in = buffer(t, count * sizeof(float), 1);
    for (size_t i = 0; i < count; i++) {
        qx_affine affine = map.affine;
        if (each)
            memcpy(&affine, each + i * sizeof affine, sizeof affine);
        float x = draw_real(t, affine, map.out_type);
        memcpy(in + i * sizeof x, &x, sizeof x);
    }
    run_map(t, map, count, in, each);
}

static void check_dequantize(trial *t)
{
    size_t count = draw_length(t);
    qx_map map = {.in_type = draw_type(t, QX_8_OR_16_BIT), .out_type = QX_FLOAT32};
    const uint8_t *each = draw_affines(t, &map, map.in_type, count);
    run_map(t, map, count, random_buffer(t, count * qx_type_size(map.in_type)), each);
}

static qx_multiplier multiplier_of(double real)
{
    qx_multiplier m = {0};
    CHECK_OK(NULL, qx_multiplier_from_real(real, &m, NULL));
    return m;
}

/* A sum as section 3.2 derives it. Scales in simple ratios put many sums on or next to a tie, where
 * an estimate must give way to the definition; scales far apart allow no estimate. */
static qx_binary draw_binary(trial *t, qx_type type)
{
    bool simple = one_in(t, 2);
    int spread = one_in(t, 6) ? 14 : 1;
    float base = draw_scale(t, -8, 0), scale[3];
    for (size_t i = 0; i < 3; i++)
        scale[i] = simple ? base * (float)rng_range(&t->random, 1, 12)
                          : draw_scale(t, -5 - spread, -5 + spread) * (1 + 0.37F * (float)i);
    describe(t, "scales %a + %a to %a", scale[0], scale[1], scale[2]);

    qx_binary sum = {.shift = 20, .stage = {.scaling = QX_SCALE_DOUBLE, .type = type}};
    double common = 2 * (double)fmaxf(scale[0], scale[1]);
    for (size_t i = 0; i < 2; i++) {
        sum.zero[i] = draw_value(t, type);
        sum.scale[i] = multiplier_of(scale[i] / common);
    }
    if (one_in(t, 8))
        sum.scale[1].mantissa = -sum.scale[1].mantissa;
    sum.stage.multiplier = multiplier_of(common / ldexp(scale[2], sum.shift));
    sum.stage.offset = draw_value(t, type);
    draw_range(t, type, &sum.stage.min, &sum.stage.max);
    return sum;
}

/* One trial in four takes every pair of inputs. */
static void check_binary(trial *t)
{
    qx_type type = draw_type(t, QX_8_BIT);
    qx_map map = {.in_type = type, .out_type = type, .binary = draw_binary(t, type)};
    if (!one_in(t, 4)) {
        size_t count = draw_length(t);
        const uint8_t *a = random_buffer(t, count), *b = random_buffer(t, count);
        run_map(t, map, count, a, b);
        return;
    }
    uint8_t *a = buffer(t, PAIRS, 1), *b = buffer(t, PAIRS, 1);
    uint32_t step = rng_next(&t->random) | 1; /* any odd step visits them all */
    for (uint32_t i = 0; i < PAIRS; i++) {
        a[i] = (uint8_t)(i * step);
        b[i] = (uint8_t)(i * step >> 8);
    }
    run_map(t, map, PAIRS, a, b);
}

/* Sometimes makes the rows of a matrix run backwards. Returns the offset of the first. */
static size_t draw_direction(trial *t, size_t rows, ptrdiff_t *stride)
{
    if (!one_in(t, 4))
        return 0;
    size_t last = (rows - 1) * (size_t)*stride;
    *stride = -*stride;
    return last;
}

static void check_transpose(trial *t)
{
    size_t rows = draw_count(t, 70, 96), cols = draw_count(t, 70, 196);
    ptrdiff_t in_stride = (ptrdiff_t)(rows + draw_gap(t));
    ptrdiff_t out_stride = (ptrdiff_t)(cols + draw_gap(t));
    const uint8_t *in = random_buffer(t, extent(cols, (size_t)in_stride, rows));
    uint8_t *out = output_buffer(t, extent(rows, (size_t)out_stride, cols), 1);
    in += draw_direction(t, cols, &in_stride);
    out += draw_direction(t, rows, &out_stride);
    describe(t, "%zu x %zu, strides %td, %td", rows, cols, in_stride, out_stride);
    CALL(t, t->kernels->transpose(rows, cols, in, in_stride, out, out_stride));
    result_rows(t, out, rows, cols, out_stride);
}

#define MAP(name, kind, check)                                                                     \
    {                                                                                              \
        name, SLOT(map[kind]), check, kind                                                         \
    }

const kernel_check map_checks[] = {
    MAP("map_copy", QX_MAP_COPY, check_copy),
    MAP("map_lookup", QX_MAP_LOOKUP, check_lookup),
    MAP("map_requantize", QX_MAP_REQUANTIZE, check_requantize),
    MAP("map_quantize", QX_MAP_QUANTIZE, check_quantize),
    MAP("map_dequantize", QX_MAP_DEQUANTIZE, check_dequantize),
    MAP("map_add", QX_MAP_ADD, check_binary),
    {"transpose", SLOT(transpose), check_transpose, 0},
    {0},
};
