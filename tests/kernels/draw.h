/* Random arguments that favour the values at which kernels go wrong. When a trial is being timed,
 * each draw gives its typical value. */
#ifndef QX_TESTS_KERNELS_DRAW_H
#define QX_TESTS_KERNELS_DRAW_H

#include "kernels/trial.h"

/* Typically false. */
bool one_in(trial *t, uint32_t n);

/* From low to high, both included. */
int32_t draw_int(trial *t, int32_t low, int32_t high, int32_t typical);
size_t draw_size(trial *t, size_t low, size_t high, size_t typical);

/* From 1 to `most`, and often within one of a multiple of a vector's width. */
size_t draw_count(trial *t, size_t most, size_t typical);

/* What a stride adds to a dense layout: often, and typically, nothing. */
size_t draw_gap(trial *t);

/* One of a set of QX_TYPE_BIT()s; typically the first. */
qx_type draw_type(trial *t, unsigned types);

/* A value of a type, often at either end of it. */
int32_t draw_value(trial *t, qx_type type);

/* An accumulator or a bias: mostly within 2^bits of zero, now and then near 2^31 or -2^31. */
int32_t draw_accumulator(trial *t, int bits);

/* A buffer of `count` of them. */
void *draw_words(trial *t, size_t count, int bits, size_t alignment);

/* Mostly near 2^shift. Unless it is `wild`, its mantissa is not negative and its shift goes
 * right. */
qx_multiplier draw_multiplier(trial *t, int shift, bool wild);

/* The ends of a clamp within a type. */
void draw_range(trial *t, qx_type type, int32_t *min, int32_t *max);

/* A stage of any kind and form, whose multipliers mostly suit accumulators of `bits` bits. It has
 * one for each of QX_PANEL_COLS channels only if it is given room for them in `per_channel`. */
qx_stage draw_stage(trial *t, int bits, qx_multiplier *per_channel);

/* Weights stored channel by channel, or element by element as depthwise ones are. If the input is
 * `padded`, its zero point is within its type. */
qx_weights draw_weights(trial *t, size_t cols, size_t taps, size_t depth, bool padded);

/* Adds a stage's kind and form to the trial's description. */
void describe_stage(trial *t, const qx_panel_stage *block);

#endif
