/* int16 LOGISTIC and TANH against section 6.5 of docs/arithmetic.md and its stored table. */
#include "standalone/operation.h"
#include "standalone/table.h"
#include "support/node.h"

#include <math.h>
#include <stdlib.h>

enum { ENTRIES = 256, VALUES = 65536 };

static int32_t theta[ENTRIES];

static void read_theta(void)
{
    table file = table_read("vectors/sigmoid_table.tsv", ENTRIES);
    for (row at = {&file, 0}; at.index < ENTRIES; at.index++) {
        CHECK_EQ(cell_integer(at, "i"), at.index);
        theta[at.index] = cell_integer(at, "value");
    }
    table_free(&file);
}

static array result_of(qx_context *context, const char *op, const array *input)
{
    array output = array_make(quantized(QX_INT16, input->tensor.shape, 0x1p-15f, 0));
    one_node node = {op, {input->tensor}, output.tensor, .data = {input->data}};
    CHECK_OK(context, run_node(context, &node, output.data));
    return output;
}

/* A scale just above 2/12288 doubles the input, so that steps of 128 fall on the entries. */
static void tanh_reads_back_the_table(qx_context *context)
{
    array x = array_make(quantized(QX_INT16, SHAPE(ENTRIES), 2.00001f / 12288, 0));
    for (size_t i = 0; i < ENTRIES; i++)
        array_set(&x, i, 128 * (double)i);
    array y = result_of(context, "TANH", &x);
    for (size_t i = 0; i < ENTRIES; i++)
        CHECK_EQ(array_get(&y, i) + 32768, theta[i]);
}

static int64_t position(int64_t x, float scale, bool is_tanh)
{
    if (fabsf(log2f(scale) + 12) < 1e-3f)
        return 3 * x;
    if (is_tanh && fabsf(log2f(scale) + 11) < 1e-3f)
        return 6 * x;
    double r = 12288.0 * scale;
    int n = 0;
    for (; r <= 16383.5 && n <= 30; n++)
        r *= 2;
    return qx_divide_pow2_up(x * (int64_t)r, n);
}

static int32_t formula(int64_t u, bool is_tanh)
{
    int64_t step = is_tanh ? 256 : 512, i = llabs(u) / step, p = 32767;
    if (i < 255) {
        int64_t v = theta[i] * step + llabs(u) % step * (theta[i + 1] - theta[i]);
        p = is_tanh ? qx_divide_pow2_up(v - (1 << 23), 8) : qx_divide_pow2_up(v, 10);
    }
    return (int32_t)(u >= 0 ? p : is_tanh ? -p : 32768 - p);
}

static const float scales[] = {0x1p-12f, 0x1p-11f, 0x1.002p-12f, 0x1.008p-12f, 0x1p-13f,
                               0x1p-10f, 3e-4f,    1e-7f,        0.0123f,      1};

static bool whole_range(qx_context *context, rng *unused, size_t number)
{
    (void)unused;
    bool is_tanh = number % 2;
    float scale = scales[number / 2];
    array x = array_make(quantized(QX_INT16, SHAPE(VALUES), scale, 0));
    array want = array_make(x.tensor);
    for (int32_t value = INT16_MIN; value <= INT16_MAX; value++) {
        array_set(&x, value - INT16_MIN, value);
        array_set(&want, value - INT16_MIN, formula(position(value, scale, is_tanh), is_tanh));
    }
    array y = result_of(context, is_tanh ? "TANH" : "LOGISTIC", &x);
    return array_same(&y, &want);
}

static void every_input_follows_the_formula(qx_context *context)
{
    for_each_case(context, 2 * COUNT(scales), whole_range);
}

int main(void)
{
    read_theta();
    RUN_AND_FREE(tanh_reads_back_the_table);
    RUN_AND_FREE(every_input_follows_the_formula);
    return check_finish();
}
