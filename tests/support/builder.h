/* Models for tests: small graphs built in code, and the bundled digit classifier with the
 * reference's answers. A call that fails ends the program, unless its status is given back. */
#ifndef QX_TESTS_BUILDER_H
#define QX_TESTS_BUILDER_H

#include "support/check.h"

/* The arguments `inputs, input_count` and `options` of build_node(). */
#define INPUTS(...) (qx_tensor_id[]){__VA_ARGS__}, COUNT(((qx_tensor_id[]){__VA_ARGS__}))
#define OPTIONS(...) ((qx_option[]){__VA_ARGS__, {0}})

/* Checks a call's status, and that the context's message contains `part`. */
#define CHECK_FAILS(context, call, status, part)                                                   \
    ((void)(CHECK_EQ(call, status) && CHECK_CONTAINS(qx_context_error(context), part)))

/* With the default back end and allocator. */
qx_context *make_context(size_t threads);

qx_session *make_session(qx_context *context, qx_model *model, qx_session_options options);

/* qx_session_run() for a model with one input and one output. */
qx_status run_one(qx_session *session, const void *input, void *output);

static inline qx_tensor int8_tensor(qx_shape shape, float scale, int32_t zero_point)
{
    return (qx_tensor){.type = QX_INT8, .shape = shape, .scale = scale, .zero_point = zero_point};
}

/* An int8 output of a node, whose shape is left for the session to work out. */
static inline qx_tensor int8_result(float scale, int32_t zero_point)
{
    return int8_tensor((qx_shape){0}, scale, zero_point);
}

typedef struct {
    qx_context *context;
    qx_graph *graph;
} builder;

builder build_graph(qx_context *context);

/* A constant, unless `data` is NULL. */
qx_tensor_id build_tensor(builder b, qx_tensor tensor, const void *data);
qx_tensor_id build_input(builder b, qx_tensor tensor);
qx_tensor_id build_variable(builder b, qx_tensor tensor);
void build_output(builder b, qx_tensor_id id);

/* Adds a node and its output. `options` is NULL, or ends with one that has no name. */
qx_tensor_id build_node(builder b, const char *op, const qx_tensor_id *inputs, size_t input_count,
                        qx_tensor output, const qx_option *options);

/* Adds a last output, makes the model and destroys the graph. */
qx_model *build_model(builder b, qx_tensor_id output);

/* These destroy the graph, and give the status of the first call that fails. try_model() only
 * finds out whether a model can be made. */
qx_status try_model(builder b);
qx_status try_session(builder b, qx_reference reference, qx_session **session);

/* Adds a last output, and checks that the model or its session is refused. Destroys the graph. */
void check_refused(builder b, qx_tensor_id output, qx_status status, const char *part);

enum { DIGIT_COUNT = 360, DIGIT_PIXELS = 64, DIGIT_SCORES = 10 };

typedef struct {
    char model_path[4096];
    int8_t image[DIGIT_PIXELS], scores[DIGIT_SCORES]; /* case0 */
    int8_t heldout_images[DIGIT_COUNT][DIGIT_PIXELS], heldout_scores[DIGIT_COUNT][DIGIT_SCORES];
} digit_data;

/* Reads the folder examples/digits. */
void read_digits(const char *folder, digit_data *digits);

#endif
