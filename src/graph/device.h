/* The parts of preparing and launching an executable that only a back end with a device has.
 *
 * A pass computes executable->samples samples at once. Each buffer that is not constant then holds
 * that many, end to end. */
#ifndef QX_GRAPH_DEVICE_H
#define QX_GRAPH_DEVICE_H

#include "graph/executable.h"

#define QX_EXTERNAL_ALIGNMENT 16 /* kernels may count on it; memory that lacks it is copied */

/* Chooses the samples of a pass, given the arena that one needs, and tells every primitive. */
void qx_device_size_passes(qx_executable *executable, size_t sample_arena_bytes);

/* Uploads the constants that the prepared steps did not pack. */
qx_status qx_device_upload(qx_executable *executable, qx_message *why);
void qx_device_free_constants(qx_executable *executable);

/* Launches one pass. If `seconds` is not NULL, waits, and adds each step's time to its node's. */
qx_status qx_device_launch(const qx_executable *executable, const qx_address *externals,
                           void *arena, double *seconds, qx_message *why);

#endif
