/* A uint8 matrix times constant int8 weights, with a bias and a fused output stage. */
#include <qexact/qexact.h>

#include <stdio.h>

enum { ROWS = 2, DEPTH = 4, COLS = 3 };

static const uint8_t a[ROWS][DEPTH] = {{208, 236, 0, 238}, {3, 214, 255, 29}};
static const int8_t b[DEPTH][COLS] = {{24, -77, 116}, {-68, -102, 127}, {-128, -1, 118}, {5, 9, 0}};
static const int32_t bias[COLS] = {1200, -350, 0};

int main(void)
{
    qx_message why;
    qx_output_stage stage = {.struct_size = sizeof stage, .offset = 118};
    qx_gemm_desc desc = {
        .struct_size = sizeof desc,
        .a = {.type = QX_UINT8, .shape = {2, {ROWS, DEPTH}}, .zero_point = 113},
        .b = {.type = QX_INT8, .shape = {2, {DEPTH, COLS}}},
        .b_data = b,
        .bias = {.type = QX_INT32, .shape = {1, {COLS}}},
        .bias_data = bias,
        .stage = &stage,
        .output = {.type = QX_UINT8, .shape = {2, {ROWS, COLS}}},
    };

    /* The multiplier is a's scale times b's, over the output's. */
    qx_context *context;
    if (qx_multiplier_from_real(0.02 * 0.01 / 0.05, &stage.multiplier, &why) ||
        qx_gemm_validate(&desc, &why) || qx_context_create(NULL, &context, &why)) {
        fprintf(stderr, "%s\n", why.text);
        return 1;
    }

    /* b and the bias are constants, so a run takes only a. */
    uint8_t output[ROWS][COLS];
    qx_op *op;
    qx_status status = qx_gemm_configure(context, &desc, &op);
    if (status == QX_OK)
        status = qx_op_run(op, (const void *[]){a}, (void *[]){output});

    if (status == QX_OK) {
        for (int i = 0; i < ROWS; i++)
            printf("row %d: %d %d %d\n", i, output[i][0], output[i][1], output[i][2]);
    } else {
        fprintf(stderr, "%s\n", qx_context_error(context));
    }
    qx_op_destroy(op);
    qx_context_destroy(context);
    return status != QX_OK;
}
