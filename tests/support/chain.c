#include "support/chain.h"

#include <stdlib.h>
#include <string.h>

static qx_type weight_type(chain_kind kind)
{
    if (kind == CHAIN_INT4 || kind == CHAIN_HYBRID_INT4)
        return QX_INT4;
    return kind == CHAIN_INT16 ? QX_INT16 : QX_INT8;
}

static qx_tensor rows_of(chain c, size_t rows)
{
    qx_tensor tensor = {.type = QX_FLOAT32, .shape = SHAPE(rows, c.width)};
    if (c.kind != CHAIN_HYBRID && c.kind != CHAIN_HYBRID_INT4 && c.kind != CHAIN_DEQUANTIZED) {
        tensor.type = c.kind == CHAIN_INT16 ? QX_INT16 : QX_INT8;
        tensor.scale = 1;
    }
    return tensor;
}

size_t chain_bytes(chain c)
{
    qx_tensor weights = {.type = weight_type(c.kind), .shape = SHAPE(c.width, c.width)};
    return c.layers * qx_tensor_bytes(&weights);
}

/* Each weight that is not 0 is 4, and each channel has the scale 1/4. */
static qx_tensor_id add_weights(builder b, chain c)
{
    bool transposed = c.kind == CHAIN_TRANSPOSED, one_scale = transposed || c.kind == CHAIN_INT16;
    float *scales = malloc(c.width * sizeof *scales);
    qx_tensor tensor = {.type = weight_type(c.kind),
                        .shape = SHAPE(c.width, c.width),
                        .scale = one_scale ? 0.25F : 0,
                        .channel_scales = one_scale ? NULL : scales};
    uint8_t *data = calloc(qx_tensor_bytes(&tensor), 1);
    if (!scales || !data)
        abort();
    for (size_t from = 0; from < c.width; from++) {
        size_t to = (from + 1) % c.width;
        size_t at = transposed ? from * c.width + to : to * c.width + from;
        if (tensor.type == QX_INT4)
            data[at / 2] = (uint8_t)(4 << at % 2 * 4);
        else
            data[at * qx_type_size(tensor.type)] = 4;
        scales[from] = 0.25F;
    }
    qx_tensor_id id = build_tensor(b, tensor, data);
    free(scales);
    free(data);

    if (c.kind == CHAIN_DEQUANTIZED)
        return build_node(b, "DEQUANTIZE", INPUTS(id), (qx_tensor){.type = QX_FLOAT32}, NULL);
    if (!transposed)
        return id;
    qx_tensor_id order =
        build_tensor(b, (qx_tensor){.type = QX_INT32, .shape = SHAPE(2)}, (int32_t[]){1, 0});
    return build_node(b, "TRANSPOSE", INPUTS(id, order), int8_result(0.25F, 0), NULL);
}

qx_model *build_chain(qx_context *context, chain c)
{
    builder b = build_graph(context);
    bool hybrid = c.kind == CHAIN_HYBRID || c.kind == CHAIN_HYBRID_INT4;
    qx_tensor_id x = build_input(b, rows_of(c, 1));
    for (size_t i = 0; i < c.layers; i++) {
        qx_tensor_id weights = add_weights(b, c);
        x = build_node(b, "FULLY_CONNECTED", INPUTS(x, weights), rows_of(c, 1),
                       OPTIONS({"asymmetric_inputs", hybrid}));
    }
    return build_model(b, x);
}

qx_status open_chain(qx_model *model, chain c, size_t rows, qx_session_options options,
                     qx_session **session)
{
    options.struct_size = sizeof options;
    options.input_shapes = &SHAPE(rows, c.width);
    return qx_session_create(model, &options, session);
}

/* Each row runs from -100 to 155 if it is float32. A hybrid layer then quantizes it exactly, with a
 * scale of 1 and a zero point that is not 0. */
static void put_value(void *data, qx_type type, size_t at, size_t row, size_t channel)
{
    int value = channel == 0 ? -100 : channel == 1 ? 155 : (int)((7 * channel + row) % 200) - 100;
    if (type == QX_FLOAT32)
        ((float *)data)[at] = (float)value;
    else if (type == QX_INT16)
        ((int16_t *)data)[at] = (int16_t)(value * 100);
    else
        ((int8_t *)data)[at] = (int8_t)(value / 2);
}

bool chain_is_right(qx_session *session, chain c, size_t rows)
{
    qx_tensor tensor = rows_of(c, rows);
    size_t bytes = qx_tensor_bytes(&tensor);
    void *in = malloc(bytes), *want = malloc(bytes), *got = malloc(bytes);
    if (!in || !want || !got)
        abort();
    for (size_t row = 0; row < rows; row++) {
        for (size_t j = 0; j < c.width; j++) {
            put_value(in, tensor.type, row * c.width + j, row, j);
            put_value(want, tensor.type, row * c.width + (j + c.layers) % c.width, row, j);
        }
    }
    bool right = run_one(session, in, got) == QX_OK && memcmp(got, want, bytes) == 0;
    free(in);
    free(want);
    free(got);
    return right;
}
