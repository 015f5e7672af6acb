/* What the tests of the OpenCL runtime share: contexts, and a small network with known answers. */
#ifndef QX_TESTS_OPENCL_FIXTURE_H
#define QX_TESTS_OPENCL_FIXTURE_H

#include "opencl/runtime.h"
#include "support/check.h"

/* The network is x -> conv -> a = conv + x -> conv -> y = a + conv, on int8 [1, 5, 3, 7]. A sample
 * has an odd size, so that later ones have every alignment. */
enum { SAMPLE_BYTES = 5 * 3 * 7, NODES = 4 };

/* Ends the program as skipped, saying why, if the machine has no OpenCL device. */
qx_context *opencl_context(qx_context_options options);

qx_cl *runtime_of(const qx_context *context);

/* Makes the device seem so small that a pass has two samples of the network. */
void shrink_device(qx_context *context);

typedef qx_status graph_filler(qx_graph *graph);
graph_filler fill_network;

qx_status make_model(qx_context *context, graph_filler *fill, qx_model **model);

/* A session of `model`, or of a new network if that is NULL. */
qx_session *network_session(qx_context *context, qx_model *model, size_t batch, uint64_t flags);

/* Random samples, and the outputs that the portable CPU back end gives for them. */
typedef struct {
    size_t bytes;
    uint8_t *input, *expected;
} samples;

samples samples_make(size_t batch);
void samples_free(samples set);

/* Runs a session of the network. If that succeeds, checks the outputs. */
qx_status run_and_check(qx_session *session, samples set);

#endif
