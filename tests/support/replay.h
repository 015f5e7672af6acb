/* Runs stored cases for tests that disturb the library, and expect an error or the same answer. */
#ifndef QX_TESTS_REPLAY_H
#define QX_TESTS_REPLAY_H

#include "support/pack.h"

/* Calls `test` with every `stride`th case, or all if $QEXACT_TEST_EVERY_CASE is set. */
void for_sampled_cases(char *const *packs, size_t count, size_t stride,
                       void (*test)(const stored_case *stored));

/* Makes a session of a case's model, and runs all its steps with the same data in each sample.
 * Checks the outputs of an exact case against the stored answer. *digest is a hash of the outputs,
 * for comparing the runs of a case in float32. Gives the status of the first call that fails. */
qx_status replay_model(qx_model *model, const stored_case *stored, size_t batch, uint64_t *digest);

/* Loads the model first. */
qx_status replay(qx_context *context, const stored_case *stored, size_t batch, uint64_t *digest);

#endif
