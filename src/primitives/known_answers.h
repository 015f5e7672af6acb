/* Known answers: small cases of every primitive, built into the library, so that a back end can be
 * checked on a user's machine with no files.
 *
 * A case's expected output is the portable CPU kernels'. Those are in turn held to a stored
 * checksum, which does not come from them: tests/primitives/test_known_answers.c works each output
 * out from the formulas of docs/arithmetic.md, and prints the checksum if it differs. */
#ifndef QX_PRIMITIVES_KNOWN_ANSWERS_H
#define QX_PRIMITIVES_KNOWN_ANSWERS_H

#include "primitives/trial.h"

typedef struct {
    const char *name;
    qx_primitive_kind kind;
    void (*describe)(qx_trial *trial);
    uint64_t checksum; /* qx_hash() of the output */

    /* A device computes it before a kernel's first use. Each may cost a program to compile, so the
     * others are left to qx_backend_check(). */
    bool before_first_use;
} qx_known_case;

/* Ends with an entry that has no name. */
extern const qx_known_case qx_known_cases[];

/* The caller frees the trial, even after a failure. */
qx_status qx_known_trial(const qx_known_case *known, const qx_allocator *allocator, qx_trial *trial,
                         qx_message *why);

/* Computes the trial's expected output on the portable back end. Fails with QX_UNSUPPORTED if that
 * does not have the stored checksum. */
qx_status qx_known_answer(const qx_known_case *known, qx_trial *trial, qx_backend *portable,
                          uint8_t **expected, qx_message *why);

#endif
