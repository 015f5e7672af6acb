/* The programs that an Intel GPU would be asked to build, found with no device. */
#ifndef QX_TESTS_KERNELS_OPENCL_PROGRAMS_H
#define QX_TESTS_KERNELS_OPENCL_PROGRAMS_H

#include "kernels_opencl/cases.h"

/* These write NAME.cl, with its includes expanded, and NAME.options into a folder that exists. NAME
 * is a hash, so no program is written twice. They give false if they cannot write. */

/* For every portable method and tile that takes the case. */
bool write_programs_of_case(const char *folder, test_case *c);
bool write_programs_of_routines(const char *folder);

#endif
