/* A trial is one primitive with data for its operands, to compute on several back ends or with
 * several kernels and compare. The data is pseudo-random, and the same on every machine. */
#ifndef QX_PRIMITIVES_TRIAL_H
#define QX_PRIMITIVES_TRIAL_H

#include "primitives/backend.h"

typedef enum {
    QX_FILL_BYTES,    /* any bits */
    QX_FILL_EXTREMES, /* only the bytes 0x80, 0x7F, 0xFF and 0, which show a saturating multiply */
    QX_FILL_SMALL,    /* int32 values of at most 2^15 in size, as biases and accumulators are */
    QX_FILL_FLOATS    /* float32 values below 64 in size: a quarter halves, a quarter denormals */
} qx_fill;

typedef struct {
    qx_primitive primitive;

    /* 0 and NULL for an absent operand. The output's data is what it holds before the launch. */
    size_t bytes[QX_MAX_OPERANDS];
    uint8_t *data[QX_MAX_OPERANDS];
    bool constant[QX_MAX_OPERANDS];

    qx_region memory;
    uint64_t random;
    bool out_of_memory;
} qx_trial;

void qx_trial_init(qx_trial *trial, const qx_allocator *allocator);
void qx_trial_free(qx_trial *trial);

/* Memory that lives as long as the trial. NULL, with `out_of_memory` set, if there is none. */
void *qx_trial_alloc(qx_trial *trial, size_t bytes);

uint32_t qx_trial_random(qx_trial *trial);

void qx_trial_add_operand(qx_trial *trial, size_t operand, size_t bytes, qx_fill fill);

/* Adds every operand of the trial's convolution. `fill` is for the image and the weights. */
void qx_trial_add_conv_operands(qx_trial *trial, qx_fill fill);

/* Adds every operand of the trial's matmul, which has one matrix of dense rows and no addend. */
void qx_trial_add_matmul_operands(qx_trial *trial);

/* The constants for a back end's plan(). */
qx_constants qx_trial_constants(const qx_trial *trial);

/* Computes the output on a CPU back end. *output lives as long as the trial. */
qx_status qx_trial_compute(qx_trial *trial, qx_backend *cpu, uint8_t **output, qx_message *why);

/* Whether two outputs are the same. If not, `why` says where they first differ. */
bool qx_trial_agrees(const qx_trial *trial, const uint8_t *output, const uint8_t *expected,
                     qx_message *why);

#endif
