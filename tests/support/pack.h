/* Reads a pack of small models with the references' answers. tools/cases/pack.py gives the format.
 * A malformed pack ends the program. */
#ifndef QX_TESTS_PACK_H
#define QX_TESTS_PACK_H

#include "support/check.h"

enum { CASE_MAX_TENSORS = 32, REFERENCE_COUNT = 3 };

typedef struct {
    const uint8_t *data;
    size_t bytes;
} span;

typedef struct {
    char type[16];
    qx_shape shape;
    span values; /* of every step, end to end */
} stored_tensor;

typedef struct {
    size_t count;
    stored_tensor at[CASE_MAX_TENSORS];
} tensor_list;

typedef struct {
    size_t references; /* a bit for each qx_reference that gives this answer */
    tensor_list outputs;
} stored_answer;

typedef struct {
    char name[96];
    span model;

    /* Both 0 unless the case computes in float32. Then a float32 output may be off by `tolerance`
     * times its largest finite magnitude, and an integer output by `units`. */
    float tolerance;
    size_t units;

    size_t steps; /* runs that share state */
    tensor_list inputs;
    size_t answer_count;
    stored_answer answers[REFERENCE_COUNT];
} stored_case;

static inline span step_values(const stored_case *stored, const stored_tensor *tensor, size_t step)
{
    size_t bytes = tensor->values.bytes / stored->steps;
    return (span){tensor->values.data + step * bytes, bytes};
}

/* For a session's `input_shapes` and `input_values`. */
static inline void describe_inputs(const stored_case *stored, qx_shape *shapes, const void **values)
{
    for (size_t i = 0; i < stored->inputs.count; i++) {
        shapes[i] = stored->inputs.at[i].shape;
        values[i] = stored->inputs.at[i].values.data;
    }
}

typedef struct {
    uint8_t *file;
    span rest;
    size_t cases_left;
} pack_reader;

pack_reader pack_open(const char *path);

/* Gives the next case, which points into the file. At the end, frees the file and gives false. */
bool pack_next(pack_reader *reader, stored_case *stored);

#endif
