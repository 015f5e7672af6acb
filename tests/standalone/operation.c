#include "standalone/operation.h"

#include <stdio.h>

#define OPERATION(name, desc_type)                                                                 \
    static qx_status validate_##name(const void *desc, qx_message *why)                            \
    {                                                                                              \
        return qx_##name##_validate(desc, why);                                                    \
    }                                                                                              \
    static qx_status configure_##name(qx_context *context, const void *desc, qx_op **op)           \
    {                                                                                              \
        return qx_##name##_configure(context, desc, op);                                           \
    }                                                                                              \
    const operation op_##name = {#name, sizeof(desc_type), validate_##name, configure_##name}

OPERATION(gemm, qx_gemm_desc);
OPERATION(sum, qx_sum_desc);
OPERATION(offsets, qx_offsets_desc);
OPERATION(stage, qx_stage_desc);
OPERATION(add, qx_binary_desc);
OPERATION(sub, qx_binary_desc);
OPERATION(mul, qx_binary_desc);
OPERATION(softmax, qx_softmax_desc);
OPERATION(conv2d, qx_conv2d_desc);
OPERATION(depthwise, qx_conv2d_desc);
OPERATION(fully_connected, qx_fully_connected_desc);
OPERATION(average_pool, qx_pool2d_desc);
OPERATION(max_pool, qx_pool2d_desc);
OPERATION(quantize, qx_convert_desc);
OPERATION(dequantize, qx_convert_desc);
OPERATION(layer_norm, qx_layer_norm_desc);
OPERATION(lstm, qx_lstm_desc);

qx_op *configured(qx_context *context, const operation *kind, const void *desc)
{
    qx_op *op = NULL;
    qx_message why = {""};
    if (!CHECK_EQ(kind->validate(desc, &why), QX_OK))
        printf("%s: %s\n", kind->name, why.text);
    else if (!CHECK_EQ(kind->configure(context, lend(desc, kind->desc_size), &op), QX_OK))
        printf("%s: %s\n", kind->name, qx_context_error(context));
    loans_end();
    return op;
}

static bool run(qx_op *op, input_list inputs, const array *output)
{
    const void *in[MOST_INPUTS];
    void *out[] = {output->data};
    for (size_t i = 0; i < MOST_INPUTS; i++)
        in[i] = inputs.at[i] ? inputs.at[i]->data : NULL;
    qx_message why = {""};
    if (!CHECK_EQ(qx_op_validate_buffers(op, in, out, &why), QX_OK))
        printf("%s\n", why.text);
    return CHECK_EQ(qx_op_run(op, in, out), QX_OK);
}

bool run_into(qx_op *op, input_list inputs, const array *output, const array *want)
{
    return op && run(op, inputs, output) && array_same(output, want);
}

static void scramble(array *bytes)
{
    for (size_t i = 0; i < bytes->bytes; i++)
        bytes->data[i] ^= 0x5A;
}

bool run_gives(qx_op *op, input_list inputs, const array *want)
{
    array copies[MOST_INPUTS], output = array_make(want->tensor);
    input_list others = {{NULL}};
    for (size_t i = 0; i < MOST_INPUTS; i++) {
        if (inputs.at[i] && inputs.at[i]->data) {
            copies[i] = array_copy(inputs.at[i]);
            scramble(&copies[i]);
            others.at[i] = &copies[i];
        }
    }
    bool passed = op && run(op, others, &output) && run_into(op, inputs, &output, want);
    for (size_t i = 0; i < MOST_INPUTS; i++) {
        if (others.at[i]) {
            scramble(&copies[i]);
            passed = array_same(inputs.at[i], &copies[i]) && passed;
        }
    }
    return passed;
}

bool gives(qx_context *context, const operation *kind, const void *desc, input_list inputs,
           const array *want)
{
    qx_op *op = configured(context, kind, desc);
    bool passed = run_gives(op, inputs, want);
    qx_op_destroy(op);
    return passed;
}

bool gives_in_place(qx_context *context, const operation *kind, const void *desc, input_list inputs,
                    size_t which, const array *want)
{
    qx_op *op = configured(context, kind, desc);
    array both = array_copy(inputs.at[which]);
    bool passed = run_gives(op, inputs, want);
    inputs.at[which] = &both;
    passed = passed && run_into(op, inputs, &both, want);
    qx_op_destroy(op);
    return passed;
}

const array *supply(const array *source, bool constant, const void **data)
{
    *data = constant ? lend_array(source) : NULL;
    return constant ? NULL : source;
}

void for_each_case(qx_context *context, size_t count,
                   bool (*holds)(qx_context *context, rng *random, size_t number))
{
    for (size_t number = 0; number < count; number++) {
        rng random = {number};
        if (!CHECK(holds(context, &random, number)))
            printf("  in case %zu\n", number);
        arrays_free();
    }
}
