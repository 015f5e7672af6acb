/* Chains of dense layers with large weights and known results. Each layer moves every channel one
 * place on, so the chain rotates its input. */
#ifndef QX_TESTS_CHAIN_H
#define QX_TESTS_CHAIN_H

#include "support/builder.h"

typedef enum {
    CHAIN_INT8,
    CHAIN_INT4,
    CHAIN_HYBRID,      /* float32 rows, quantized asymmetrically, and int8 weights */
    CHAIN_HYBRID_INT4, /* likewise */
    CHAIN_TRANSPOSED,  /* int8 weights that a TRANSPOSE makes */
    CHAIN_DEQUANTIZED, /* float32 weights that a DEQUANTIZE makes from int8 */
    CHAIN_INT16,       /* int16 rows and weights, which are split into bytes */
    CHAIN_KINDS
} chain_kind;

typedef struct {
    chain_kind kind;
    size_t width, layers; /* the width is even, and at least 16 */
} chain;

/* Of all its weights, as the graph holds them. */
size_t chain_bytes(chain c);

qx_model *build_chain(qx_context *context, chain c);

/* Makes a session for this many rows. The options' shapes are set here. */
qx_status open_chain(qx_model *model, chain c, size_t rows, qx_session_options options,
                     qx_session **session);

/* Runs a session of `rows` rows, counting all the samples of its batch. */
bool chain_is_right(qx_session *session, chain c, size_t rows);

#endif
