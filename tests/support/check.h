/* What every C test shares: assertions, guarded buffers and seeded random numbers. */
#ifndef QX_TESTS_CHECK_H
#define QX_TESTS_CHECK_H

#include "qexact/qexact.h"

#include <stdbool.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define SHAPE(...) ((qx_shape){COUNT(((size_t[]){__VA_ARGS__})), {__VA_ARGS__}})

/* These report a failure and carry on. Each yields whether it held. */
#define CHECK(condition) check_true(condition, #condition, __FILE__, __LINE__)
#define CHECK_EQ(got, want) check_equal((int64_t)(got), (int64_t)(want), #got, __FILE__, __LINE__)
#define CHECK_CONTAINS(text, part) check_contains(text, part, __FILE__, __LINE__)

/* Ends the program, with the context's message, unless the call gives QX_OK. */
#define CHECK_OK(context, call) check_ok(context, call, #call, __FILE__, __LINE__)

/* Runs one test: a function with no arguments, or one that for_each_context() calls. */
#define RUN(test) check_run(test, #test)
#define RUN_EVERYWHERE(test) check_run_everywhere(test, #test)

bool check_true(bool held, const char *text, const char *file, int line);
bool check_equal(int64_t got, int64_t want, const char *text, const char *file, int line);
bool check_contains(const char *text, const char *part, const char *file, int line);
void check_ok(qx_context *context, qx_status status, const char *text, const char *file, int line);
void check_run(void (*test)(void), const char *name);
void check_run_everywhere(void (*test)(qx_context *context), const char *name);

/* Prints the totals and gives main()'s result. */
int check_finish(void);

/* Sets struct_size itself. Ends the program on failure. */
qx_context *context_with(qx_context_options options);

/* Calls `test` with a context for each back end of this machine; a CPU's with 1 thread and 3.
 * $QEXACT_TEST_BACKEND names the only one to use, for slow emulators, and a CPU's then has 1
 * thread. Setting $QEXACT_TEST_PORTABLE_KERNELS gives a device its portable kernels. */
void for_each_context(void (*test)(qx_context *context));

/* A buffer between two inaccessible pages, touching one of them, so that a stray access faults. */
typedef enum { GUARD_AFTER, GUARD_BEFORE } guard_side;

typedef struct {
    uint8_t *data;
    void *mapping;
    size_t mapped;
} guarded;

guarded guarded_make(size_t bytes, guard_side side);
guarded guarded_copy(const void *data, size_t bytes, guard_side side);
void guarded_free(guarded buffer);

/* The whole of a file, with a zero after it, for the caller to free. Ends the program on
 * failure. */
uint8_t *read_file(const char *path, size_t *bytes);

typedef struct {
    uint64_t state; /* any seed */
} rng;

uint32_t rng_next(rng *random);
int32_t rng_range(rng *random, int32_t low, int32_t high); /* both included */
size_t rng_size(rng *random, size_t low, size_t high);

/* Uniform bytes; or, one time in four, only the extremes of int8 and uint8. */
void rng_fill(rng *random, void *data, size_t bytes);

#endif
