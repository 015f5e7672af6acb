#ifndef QX_TESTS_KERNELS_OPENCL_COMPARE_H
#define QX_TESTS_KERNELS_OPENCL_COMPARE_H

#include "kernels_opencl/cases.h"
#include "primitives/backend.h"

/* Chooses a number of samples, places and data for a case, and computes it on both back ends.
 * Gives whether they left every byte of every buffer alike; if not, `why` says what differs. */
bool compare_case(rng *random, test_case *c, qx_backend *cpu, qx_backend *opencl, qx_message *why);

#endif
