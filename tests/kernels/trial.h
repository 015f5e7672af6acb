/* A trial is one call of a kernel on arguments drawn from a seed.
 *
 * A check draws the arguments, makes the call inside CALL(), and names the results. The checker
 * runs it from one seed on the portable kernels and on a level's, and compares those results, so
 * what a check draws must not depend on which kernels it is given. */
#ifndef QX_TESTS_KERNELS_TRIAL_H
#define QX_TESTS_KERNELS_TRIAL_H

#include "base/machine.h"
#include "cpu/conv/method.h"
#include "support/check.h"

enum { MOST_BUFFERS = 12, BUFFER_BYTES = 1 << 20 };

typedef enum {
    PLACE_LAST,    /* each buffer ends at a guard page */
    PLACE_FIRST,   /* each starts at one */
    PLACE_SKEWED,  /* each is as badly aligned as it may be */
    PLACE_ALIGNED, /* each starts a cache line, for timing */
} placement;

typedef struct {
    uint8_t data[BUFFER_BYTES];
    size_t bytes;
} results;

typedef struct {
    uint8_t *data;
    size_t before, after; /* the bytes around `data` that must be poison when the trial ends */
} trial_buffer;

typedef struct {
    const qx_kernels *kernels;
    const void *slot; /* the member of `kernels` that is being checked */
    int variant;      /* from the check's table row */

    /* For a check of a method: that one, on both sides, and the one that this side is to run. */
    const qx_conv_method *subject, *method;

    rng random;
    bool typical; /* every draw gives its typical value, for timing */

    placement place;
    uint8_t poison; /* what fresh buffers hold; the two sides of a comparison differ in it */
    size_t buffer_count;
    trial_buffer buffers[MOST_BUFFERS];

    size_t calls;
    double seconds;
    char shape[400];
    results *results;
} trial;

/* A row of a family's table. A row without a name ends the table. */
typedef struct {
    const char *name;
    size_t offset, size; /* of the slot in qx_kernels */
    void (*run)(trial *t);
    int variant;
} kernel_check;

#define SLOT(member)                                                                               \
    .offset = offsetof(qx_kernels, member), .size = sizeof(((qx_kernels *)0)->member)

/* A check of convolution methods. It is run on every method, of every level, that has its driver.
 */
typedef struct {
    const char *name;                         /* which follows the method's */
    void (*driver)(const qx_conv_task *task); /* or NULL for all */
    void (*run)(trial *t);
} method_check;

extern const method_check conv_checks[], strip_checks[];
extern const kernel_check stage_checks[], window_checks[], row_checks[], map_checks[],
    matmul_checks[];

#define CALL(t, call)                                                                              \
    do {                                                                                           \
        double start_ = qx_seconds();                                                              \
        for (size_t left_ = (t)->calls; left_; left_--)                                            \
            (call);                                                                                \
        (t)->seconds = qx_seconds() - start_;                                                      \
    } while (0)

/* Adds to the description that a failure prints. */
void describe(trial *t, const char *format, ...) QX_PRINTF(2, 3);

/* Buffers last until the trial ends. The kernel may read or write all of a plain one, which starts
 * as poison; of an output it may write only the bytes that are then named as results. */
void *buffer(trial *t, size_t bytes, size_t alignment);
void *random_buffer(trial *t, size_t bytes);
void *output_buffer(trial *t, size_t bytes, size_t alignment);

/* Names `rows` rows of `bytes` as results, and poisons them again. */
void result_rows(trial *t, void *first, size_t rows, size_t bytes, ptrdiff_t stride);
void result(trial *t, void *data, size_t bytes);

/* Whether every output is all poison; if not, where the first stray byte is. */
bool outputs_are_clean(const trial *t, ptrdiff_t *offset);

/* The bytes from the start of the first of `count` evenly spaced items to the end of the last. */
static inline size_t extent(size_t count, size_t stride, size_t bytes)
{
    return (count - 1) * stride + bytes;
}

#endif
