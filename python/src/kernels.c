/* Stand-alone operators. Python names the fields of a description, and tables say where each is. */
#include "binding.h"

typedef union {
    qx_gemm_desc gemm;
    qx_sum_desc sum;
    qx_offsets_desc offsets;
    qx_stage_desc stage;
    qx_binary_desc binary;
    qx_softmax_desc softmax;
    qx_conv2d_desc conv;
    qx_fully_connected_desc dense;
    qx_matmul_desc matmul;
    qx_pool2d_desc pool;
    qx_convert_desc convert;
    qx_layer_norm_desc norm;
    qx_lstm_desc lstm;
} description;

typedef enum { TENSOR, STAGE, MULTIPLIER, DATA, SIZE, INTEGER, FLOAT, FLAG, TYPE } field_kind;

typedef struct {
    const char *name;
    size_t offset;
    field_kind kind;
} field;

/* clang-format off */
#define F(name, kind) {#name, offsetof(DESC, name), kind}
#define IN_OUT F(input, TENSOR), F(output, TENSOR)
#define BIAS F(bias, TENSOR), F(bias_data, DATA)
#define WEIGHTS IN_OUT, F(weights, TENSOR), F(weights_data, DATA), BIAS
#define WINDOW \
    F(window.stride_h, SIZE), F(window.stride_w, SIZE), F(window.padding, INTEGER), \
    F(window.pad_top, SIZE), F(window.pad_bottom, SIZE), F(window.pad_left, SIZE), \
    F(window.pad_right, SIZE), F(activation, INTEGER)
/* NOLINTBEGIN(bugprone-macro-parentheses): these are names of members */
#define GATE(g) \
    F(g.input_weights, DATA), F(g.recurrent_weights, DATA), F(g.bias, DATA), \
    F(g.peephole_weights, DATA), F(g.norm_weights, DATA), F(g.input_weights_scale, FLOAT), \
    F(g.recurrent_weights_scale, FLOAT), F(g.peephole_scale, FLOAT), F(g.norm_scale, FLOAT), \
    F(g.scale, FLOAT)
/* NOLINTEND(bugprone-macro-parentheses) */

#define DESC qx_output_stage
static const field output_stage_fields[] = {
    F(kind, INTEGER), F(multiplier, MULTIPLIER), F(channel_multipliers, DATA), F(scale, FLOAT),
    F(channel_scales, DATA), F(offset, INTEGER), F(clamp, FLAG), F(min, INTEGER), F(max, INTEGER),
    {0}};
#undef DESC
#define DESC qx_gemm_desc
static const field gemm_fields[] = {
    F(a, TENSOR), F(b, TENSOR), F(b_data, DATA), BIAS, F(stage, STAGE), F(output, TENSOR), {0}};
#undef DESC
#define DESC qx_sum_desc
static const field sum_fields[] = {IN_OUT, F(axis_from_last, SIZE), {0}};
#undef DESC
#define DESC qx_offsets_desc
static const field offsets_fields[] = {
    F(product, TENSOR), F(a_row_sums, TENSOR), F(b_column_sums, TENSOR), F(depth, SIZE),
    F(a_zero_point, INTEGER), F(b_zero_point, INTEGER), BIAS, F(stage, STAGE), F(output, TENSOR),
    {0}};
#undef DESC
#define DESC qx_stage_desc
static const field stage_fields[] = {IN_OUT, BIAS, F(stage, STAGE), {0}};
#undef DESC
#define DESC qx_binary_desc
static const field binary_fields[] = {
    F(a, TENSOR), F(b, TENSOR), F(output, TENSOR), F(formula, INTEGER), F(activation, INTEGER), {0}};
#undef DESC
#define DESC qx_softmax_desc
static const field softmax_fields[] = {IN_OUT, F(beta, FLOAT), F(axis_from_last, SIZE), {0}};
#undef DESC
#define DESC qx_conv2d_desc
static const field conv_fields[] = {WEIGHTS, WINDOW, F(dilation_h, SIZE), F(dilation_w, SIZE), {0}};
#undef DESC
#define DESC qx_fully_connected_desc
static const field dense_fields[] = {WEIGHTS, F(activation, INTEGER), {0}};
#undef DESC
#define DESC qx_matmul_desc
static const field matmul_fields[] = {
    WEIGHTS, F(block_size, SIZE), F(block_scale_type, TYPE), F(block_scales, DATA), F(rows, INTEGER),
    F(activation, INTEGER), {0}};
#undef DESC
#define DESC qx_pool2d_desc
static const field pool_fields[] = {IN_OUT, F(filter_h, SIZE), F(filter_w, SIZE), WINDOW, {0}};
#undef DESC
#define DESC qx_convert_desc
static const field convert_fields[] = {IN_OUT, {0}};
#undef DESC
#define DESC qx_layer_norm_desc
static const field norm_fields[] = {WEIGHTS, F(form, INTEGER), {0}};
#undef DESC
#define DESC qx_lstm_desc
static const field lstm_fields[] = {
    F(input, TENSOR), F(output_state, TENSOR), F(cell_state, TENSOR), GATE(input_gate),
    GATE(forget_gate), GATE(update_gate), GATE(output_gate), F(hidden_scale, FLOAT),
    F(hidden_zero_point, INTEGER), F(projection_weights, DATA), F(projection_bias, DATA),
    F(projection_scale, FLOAT), F(cell_clip, FLOAT), F(projection_clip, FLOAT), {0}};

#define KERNELS(X) \
    X(gemm, gemm) X(sum, sum) X(offsets, offsets) X(stage, stage) X(add, binary) X(sub, binary) \
    X(mul, binary) X(softmax, softmax) X(conv2d, conv) X(depthwise, conv) \
    X(fully_connected, dense) X(average_pool, pool) X(max_pool, pool) X(quantize, convert) \
    X(dequantize, convert) X(layer_norm, norm) X(lstm, lstm) X(matmul, matmul)
#define CONFIGURE(name, member) \
    static qx_status configure_##name(qx_context *context, description *desc, qx_op **op) \
    { \
        desc->member.struct_size = sizeof desc->member; \
        return qx_##name##_configure(context, &desc->member, op); \
    }
#define ENTRY(name, member) {#name, member##_fields, configure_##name},
/* clang-format on */

KERNELS(CONFIGURE)

static const struct {
    const char *name;
    const field *fields;
    qx_status (*configure)(qx_context *context, description *desc, qx_op **op);
} kernels[] = {KERNELS(ENTRY)};

/* What a description points to, for the length of a call. */
typedef struct {
    borrowed buffers;
    qx_output_stage stage;
} call;

/* None is NULL. */
static bool read_data(call *in, PyObject *value, int flags, void **data)
{
    const Py_buffer *view = value == Py_None ? NULL : borrow(&in->buffers, value, flags);
    *data = view ? view->buf : NULL;
    return view || value == Py_None;
}

/* (array, type name, scale, zero point, channel scales, channel zero points, channel axis), where
 * the array's strides are positive. */
static bool read_tensor(call *in, PyObject *value, qx_tensor *tensor)
{
    PyObject *array = NULL, *scales = NULL, *zero_points = NULL;
    const char *type = NULL;
    Py_ssize_t axis = 0;
    if (!PyArg_ParseTuple(value, "OsfiOOn", &array, &type, &tensor->scale, &tensor->zero_point,
                          &scales, &zero_points, &axis))
        return false;
    const Py_buffer *view = borrow(&in->buffers, array, PyBUF_STRIDES);
    if (!view)
        return false;
    tensor->type = type_named(type);
    tensor->channel_axis = (size_t)axis;
    tensor->shape.rank = (size_t)view->ndim;
    for (int i = 0; i < view->ndim && i < QX_MAX_RANK; i++) {
        tensor->shape.dims[i] = (size_t)view->shape[i];
        tensor->strides[i] = (size_t)(view->strides[i] / view->itemsize);
    }
    return read_data(in, scales, PyBUF_SIMPLE, (void **)&tensor->channel_scales) &&
           read_data(in, zero_points, PyBUF_SIMPLE, (void **)&tensor->channel_zero_points);
}

/* NumPy's integers are not Python's, but can stand for them. */
static bool read_size(PyObject *value, size_t *size)
{
    PyObject *integer = PyNumber_Index(value);
    if (!integer)
        return false;
    *size = PyLong_AsSize_t(integer);
    Py_DECREF(integer);
    return !PyErr_Occurred();
}

static bool read_fields(call *in, const field *fields, PyObject *values, void *desc);

static bool read_field(call *in, field_kind kind, PyObject *value, void *to)
{
    qx_multiplier *multiplier = to;
    switch (kind) {
    case TENSOR:
        return read_tensor(in, value, to);
    case STAGE:
        *(const qx_output_stage **)to = &in->stage;
        return read_fields(in, output_stage_fields, value, &in->stage);
    case MULTIPLIER:
        return PyArg_ParseTuple(value, "ii", &multiplier->mantissa, &multiplier->shift);
    case DATA:
        return read_data(in, value, PyBUF_STRIDES, to);
    case SIZE:
        return read_size(value, to);
    case FLAG:
        *(bool *)to = value == Py_True;
        return true;
    case TYPE: {
        const char *name = NULL;
        bool is_text = PyArg_Parse(value, "s", &name);
        *(qx_type *)to = is_text ? type_named(name) : QX_NO_TYPE;
        return is_text;
    }
    default:
        return PyArg_Parse(value, kind == FLOAT ? "f" : "i", to);
    }
}

/* A field that is missing or None stays zero. */
static bool read_fields(call *in, const field *fields, PyObject *values, void *desc)
{
    for (; fields->name; fields++) {
        PyObject *value = PyDict_GetItemString(values, fields->name);
        if (value && value != Py_None &&
            !read_field(in, fields->kind, value, (char *)desc + fields->offset))
            return false;
    }
    return true;
}

static PyObject *configure(PyObject *module, PyObject *args)
{
    (void)module;
    const handle *on = NULL;
    const char *name = NULL;
    PyObject *values = NULL, *result = NULL;
    Py_ssize_t inputs = 0, outputs = 0;
    if (!PyArg_ParseTuple(args, "O&sO!nn", read_handle, &on, &name, &PyDict_Type, &values, &inputs,
                          &outputs))
        return NULL;
    size_t k = 0;
    while (strcmp(kernels[k].name, name) != 0)
        if (++k == COUNT(kernels))
            return raise_status(QX_INVALID, "there is no such kernel");

    description desc;
    memset(&desc, 0, sizeof desc);
    call in = {.stage.struct_size = sizeof in.stage};
    if (read_fields(&in, kernels[k].fields, values, &desc)) {
        handle made = {
            .context = on->context, .input_count = (size_t)inputs, .output_count = (size_t)outputs};
        PyThreadState *waiting = PyEval_SaveThread();
        qx_status status = kernels[k].configure(on->context, &desc, &made.op);
        PyEval_RestoreThread(waiting);
        result = status == QX_OK ? wrap_handle(made) : result_of(on, status);
    }
    give_back(&in.buffers);
    return result;
}

static PyObject *multiplier(PyObject *module, PyObject *number)
{
    (void)module;
    double value = PyFloat_AsDouble(number);
    if (PyErr_Occurred())
        return NULL;
    qx_multiplier m;
    qx_message why;
    qx_status status = qx_multiplier_from_real(value, &m, &why);
    return status == QX_OK ? Py_BuildValue("ii", m.mantissa, m.shift)
                           : raise_status(status, why.text);
}

PyMethodDef kernel_functions[] = {
    {"configure", configure, METH_VARARGS, NULL}, {"multiplier", multiplier, METH_O, NULL}, {0}};
