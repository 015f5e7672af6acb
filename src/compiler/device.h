/* The parts of building an executable that only a back end with a device has.
 *
 * A chunk computes executable->samples samples at once. Each buffer that is not constant then holds
 * that many, end to end. */
#ifndef QX_COMPILER_DEVICE_H
#define QX_COMPILER_DEVICE_H

#include "compiler/executable.h"

#define QX_EXTERNAL_ALIGNMENT 16 /* kernels may count on it; memory that lacks it is copied */

/* Chooses the samples of a chunk, given the arena that one needs, and tells every primitive. */
void qx_device_size_chunks(qx_executable *executable, size_t sample_arena_bytes);

#endif
