/* Turns int8 logits into probabilities, in integers alone. */
#include <qexact/qexact.h>

#include <stdio.h>

enum { CLASSES = 5 };

static const int8_t logits[CLASSES] = {12, -30, 47, 35, 0};

int main(void)
{
    qx_context *context;
    qx_message why;
    if (qx_context_create(NULL, &context, &why)) {
        fprintf(stderr, "%s\n", why.text);
        return 1;
    }

    /* An int8 softmax always has this output scale and zero point. */
    qx_softmax_desc desc = {
        .struct_size = sizeof desc,
        .input = {.type = QX_INT8, .shape = {1, {CLASSES}}, .scale = 0.0625f},
        .output = {.type = QX_INT8, .shape = {1, {CLASSES}}, .scale = 0x1p-8f, .zero_point = -128},
    };
    int8_t output[CLASSES];
    qx_op *op;
    qx_status status = qx_softmax_configure(context, &desc, &op);
    if (status == QX_OK)
        status = qx_op_run(op, (const void *[]){logits}, (void *[]){output});

    if (status == QX_OK) {
        for (int i = 0; i < CLASSES; i++)
            printf("class %d: %d/256\n", i, output[i] - desc.output.zero_point);
    } else {
        fprintf(stderr, "%s\n", qx_context_error(context));
    }
    qx_op_destroy(op);
    qx_context_destroy(context);
    return status != QX_OK;
}
