/* A valid description of each operator, for tests that do the same to all of them. */
#ifndef QX_TESTS_SAMPLES_H
#define QX_TESTS_SAMPLES_H

#include "standalone/operation.h"

typedef union {
    size_t struct_size;
    qx_gemm_desc gemm;
    qx_sum_desc sum;
    qx_offsets_desc offsets;
    qx_stage_desc stage;
    qx_binary_desc binary;
    qx_softmax_desc softmax;
    qx_conv2d_desc conv;
    qx_fully_connected_desc dense;
    qx_pool2d_desc pool;
    qx_convert_desc convert;
    qx_layer_norm_desc norm;
    qx_lstm_desc lstm;
} any_desc;

/* Where a tensor lies in a description, and its `_data` field if it has one. */
typedef struct {
    const char *name;
    size_t tensor, data;
} field;

enum { MOST_FIELDS = 5 };

/* Every tensor is present and dense, no input is constant, and every size is at most 8. */
typedef struct {
    const operation *kind;
    any_desc desc;
    size_t inputs;
    field fields[MOST_FIELDS]; /* the inputs, then the outputs */
} sample;

sample sample_of(const operation *kind);
void for_each_sample(qx_context *context, void (*test)(qx_context *context, sample of));

size_t field_count(const sample *of);
qx_tensor *field_tensor(sample *of, size_t index);

/* Zeros, enough for any constant of a sample. */
const void *zeros(void);

/* Makes a constant of every input that can be one. */
sample with_constants(sample of);

#endif
