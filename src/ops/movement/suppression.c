/* NON_MAX_SUPPRESSION_V4, and V5, which adds a sigma and gives the scores too. */
#include "primitives/routines/suppression.h"

#include "ops/elementwise/function.h"
#include "ops/movement/movement.h"
#include "ops/routine.h"

enum { BOXES, SCORES, MOST, OVERLAP, LEAST_SCORE, SIGMA };

static qx_status check(const qx_node *node)
{
    for (size_t i = 0; i < node->def->input_count; i++)
        QX_TRY(qx_expect_type(qx_input(node, i), i == MOST ? QX_INT32_BIT : QX_FLOAT32_BIT,
                              qx_input_name(i).text, node->why));
    for (size_t i = 0; i < node->def->output_count; i++) {
        bool is_scores = i == 1 && qx_input(node, SIGMA);
        QX_TRY(qx_expect_type(qx_output_at(node, i), is_scores ? QX_FLOAT32_BIT : QX_INT32_BIT,
                              "an output", node->why));
    }
    return QX_OK;
}

/* Gathers the routine's settings, any of which may arrive in a run. */
static qx_status emit_settings(const qx_node *node, size_t boxes, qx_operand *settings)
{
    qx_program *program = node->program;
    qx_view words[QX_SUPPRESS_SETTINGS];
    QX_TRY(qx_input_scalar(node, OVERLAP, "the overlap threshold", &words[QX_SUPPRESS_OVERLAP]));
    QX_TRY(qx_input_scalar(node, LEAST_SCORE, "the score threshold", &words[QX_SUPPRESS_SCORE]));
    qx_view zero = qx_scalar_view(program, QX_FLOAT32, &(float){0});
    qx_view *sigma = &words[QX_SUPPRESS_SIGMA];
    *sigma = zero;
    if (qx_input(node, SIGMA)) {
        QX_TRY(qx_input_scalar(node, SIGMA, "sigma", sigma));
        QX_TRY(qx_emit_refusal(node, sigma, QX_IS_LESS, &zero, "sigma is negative"));
    }
    const qx_value *scores = qx_input_value(node, SCORES);
    words[QX_SUPPRESS_BOXES] = qx_is_bounded(scores)
                                   ? qx_dense_view(QX_INT32, &(qx_shape){0}, scores->length)
                                   : qx_scalar_view(program, QX_INT32, &(int32_t){(int32_t)boxes});

    *settings = qx_program_temporary(program, QX_SUPPRESS_SETTINGS * sizeof(float));
    for (size_t i = 0; i < QX_SUPPRESS_SETTINGS; i++) {
        qx_view word = words[i];
        word.place = (qx_operand){.buffer = settings->buffer, .offset = i * sizeof(float)};
        qx_emit_copy(program, &word, &words[i]);
    }
    return QX_OK;
}

static qx_status give_words(const qx_node *node, size_t output, const qx_shape *shape,
                            qx_operand words, size_t first)
{
    qx_node at = qx_node_at_output(node, output);
    words.offset += first * sizeof(int32_t);
    return qx_alias_output(&at, shape, words);
}

static qx_status lower(const qx_node *node)
{
    size_t most = 0;
    QX_TRY(qx_expect_rank(qx_input(node, SCORES), 1, "scores", node->why));
    size_t boxes = qx_input(node, SCORES)->shape.dims[0];
    QX_TRY(qx_expect_dims(qx_input(node, BOXES), &(qx_shape){2, {boxes, 4}}, "boxes", node->why));
    QX_TRY(qx_input_sizes(node, MOST, "the most boxes to choose", 0, &most, 1));
    qx_operand settings;
    QX_TRY(emit_settings(node, boxes, &settings));

    size_t word_count = qx_size_add(2 * most + 1, qx_size_mul(boxes, QX_CANDIDATE_WORDS));
    qx_operand words = qx_program_temporary(node->program, qx_size_mul(word_count, sizeof(float)));
    qx_suppress_args args = {.most = (uint32_t)most};
    qx_routine routine = {QX_ROUTINE(suppress, &args), .rows = 1, .cols = 1,
                          .cycles = qx_size_mul(boxes, 32 + 8 * qx_min(most, boxes))};
    QX_TRY(qx_emit_routine(
        node, routine,
        QX_OPERANDS(words, qx_input_place(node, BOXES), qx_input_place(node, SCORES), settings)));

    qx_shape list = {1, {most}};
    QX_TRY(give_words(node, 0, &list, words, 0));
    if (qx_input(node, SIGMA))
        QX_TRY(give_words(node, 1, &list, words, most));
    return give_words(node, node->def->output_count - 1, &(qx_shape){0}, words, 2 * most);
}

const qx_op_def qx_op_non_max_suppression_v4 = {
    .name = "NON_MAX_SUPPRESSION_V4",
    .required_inputs = 5,
    .most_inputs = 5,
    .outputs = 2,
    .known_inputs = 1 << MOST,
    .check = check,
    .lower = lower,
};

const qx_op_def qx_op_non_max_suppression_v5 = {
    .name = "NON_MAX_SUPPRESSION_V5",
    .required_inputs = 6,
    .most_inputs = 6,
    .outputs = 3,
    .known_inputs = 1 << MOST,
    .check = check,
    .lower = lower,
};
