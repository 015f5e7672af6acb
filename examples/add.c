/* Adds one row to each row of a matrix. All three tensors have their own scale and zero point. */
#include <qexact/qexact.h>

#include <stdio.h>

enum { ROWS = 2, COLS = 4 };

static const int8_t a[ROWS][COLS] = {{-128, -40, 0, 127}, {15, 64, -7, 100}};
static const int8_t b[COLS] = {-90, 10, 33, 120};

int main(void)
{
    qx_context *context;
    qx_message why;
    if (qx_context_create(NULL, &context, &why)) {
        fprintf(stderr, "%s\n", why.text);
        return 1;
    }

    qx_binary_desc desc = {
        .struct_size = sizeof desc,
        .a = {.type = QX_INT8, .shape = {2, {ROWS, COLS}}, .scale = 0.02f, .zero_point = -3},
        .b = {.type = QX_INT8, .shape = {1, {COLS}}, .scale = 0.035f, .zero_point = 10},
        .output = {.type = QX_INT8, .shape = {2, {ROWS, COLS}}, .scale = 0.05f, .zero_point = 5},
    };
    int8_t sum[ROWS][COLS];
    qx_op *op;
    qx_status status = qx_add_configure(context, &desc, &op);
    if (status == QX_OK)
        status = qx_op_run(op, (const void *[]){a, b}, (void *[]){sum});

    if (status == QX_OK) {
        for (int i = 0; i < ROWS; i++)
            printf("row %d: %d %d %d %d\n", i, sum[i][0], sum[i][1], sum[i][2], sum[i][3]);
    } else {
        fprintf(stderr, "%s\n", qx_context_error(context));
    }
    qx_op_destroy(op);
    qx_context_destroy(context);
    return status != QX_OK;
}
