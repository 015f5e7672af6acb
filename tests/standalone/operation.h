/* One way to call every stand-alone operator, and to compare its output with an expected one. */
#ifndef QX_TESTS_OPERATION_H
#define QX_TESTS_OPERATION_H

#include "standalone/array.h"

enum { MOST_INPUTS = 4 };

typedef struct {
    const char *name;
    size_t desc_size;
    qx_status (*validate)(const void *desc, qx_message *why);
    qx_status (*configure)(qx_context *context, const void *desc, qx_op **op);
} operation;

extern const operation op_gemm, op_sum, op_offsets, op_stage, op_add, op_sub, op_mul, op_softmax,
    op_conv2d, op_depthwise, op_fully_connected, op_average_pool, op_max_pool, op_quantize,
    op_dequantize, op_layer_norm, op_lstm;

typedef struct {
    const array *at[MOST_INPUTS]; /* NULL for a constant */
} input_list;

#define INPUTS(...) ((input_list){{__VA_ARGS__}})

/* Validates and configures, then ends all loans. A refusal is a failed check, and gives NULL. */
qx_op *configured(qx_context *context, const operation *kind, const void *desc);

/* Runs into `output`, which may be an input, and checks that it then equals `want`. */
bool run_into(qx_op *op, input_list inputs, const array *output, const array *want);

/* Runs on other values first, so that anything kept from one run to the next shows. Checks the
 * output, and that the inputs are unchanged. */
bool run_gives(qx_op *op, input_list inputs, const array *want);

/* configured(), then run_gives(). */
bool gives(qx_context *context, const operation *kind, const void *desc, input_list inputs,
           const array *want);

/* The same, writing over input number `which`. */
bool gives_in_place(qx_context *context, const operation *kind, const void *desc, input_list inputs,
                    size_t which, const array *want);

/* Lends `source` to `*data` and gives NULL if `constant`; otherwise gives it for a run. */
const array *supply(const array *source, bool constant, const void **data);

/* Calls `holds` that many times, each with its own seed, and names each case that gives false. */
void for_each_case(qx_context *context, size_t count,
                   bool (*holds)(qx_context *context, rng *random, size_t number));

/* Runs one test on every back end, and frees its arrays. */
#define RUN_AND_FREE(test) (RUN_EVERYWHERE(test), arrays_free())

#endif
