/* Reading an output as floats, and as the scores of classes. */
#ifndef QX_CLI_SCORES_H
#define QX_CLI_SCORES_H

#include "formats/labels.h"
#include "runner.h"

#define NO_SCORES SIZE_MAX

bool is_quantized(const qx_tensor *tensor);

/* The value that an element of an output stands for. */
double output_value(const runner *run, size_t output, size_t index);

/* The output's length, if it is one vector of float or quantized values for each sample; else 0. */
size_t vector_length(const runner *run, size_t output);

/* Whether it is such a vector and a softmax made it, which marks it as the scores of classes. */
bool ends_in_softmax(const runner *run, size_t output);

/* The output with the scores, for a user who takes the model for a classifier; or NO_SCORES. It is
 * the one that --scores names, or the only softmax, or the model's only output. */
size_t find_scores(const runner *run);

/* The same, but dies if there is none, which `user` needs. Also reads --labels. */
size_t require_classes(const runner *run, const char *user, labels *names);

typedef struct {
    size_t index;
    double score;
} ranked;

/* Finds up to `wanted` best classes of a sample; ties go to the lower class. */
size_t rank_classes(const runner *run, size_t output, size_t sample, ranked *best, size_t wanted);

#endif
