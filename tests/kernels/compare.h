/* Running a check on the portable kernels and on a level's. */
#ifndef QX_TESTS_KERNELS_COMPARE_H
#define QX_TESTS_KERNELS_COMPARE_H

#include "kernels/trial.h"

typedef struct {
    const char *name; /* "level/kernel" */
    const kernel_check *check;
    const qx_kernels *portable, *level;
    const qx_conv_method *reference, *method; /* for a check of a method */
} comparison;

/* Whether they agree in `rounds` trials, the first from `seed`. Prints the verdict. */
bool compare_results(const comparison *c, uint32_t seed, uint32_t rounds);

/* Prints the time that each takes on the check's typical shape. */
void compare_times(const comparison *c);

#endif
