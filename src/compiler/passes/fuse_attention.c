/* Makes one step of attention's, on a CPU, so that the matrix of scores is never written out:
 *
 *   matmul --> [MUL or DIV by a constant] --> [ADD of a mask] --> softmax --> matmul
 *
 * The chain is followed backwards from its last step, which becomes the fused one and keeps its
 * node. The others are left with no reader, and pruned. */
#include "compiler/passes/passes.h"
#include "primitives/matmul.h"
#include "primitives/routines/elementwise_function.h"
#include "primitives/routines/rows.h"

typedef struct {
    qx_program *program;
    const qx_writers *writers;
    const size_t *uses;
    size_t block_start; /* the step after the latest control step */
    size_t bytes;       /* of the scores */
} search;

static bool stays_in_place(const qx_step *step)
{
    bool stays = !step->series;
    for (size_t k = 0; k < QX_MAX_OPERANDS; k++)
        stays &= !step->advance[k];
    return stays;
}

/* The step that writes all the scores in input `k` of `reader`, for it alone; or NULL. */
static const qx_step *producer(const search *s, const qx_step *reader, size_t k)
{
    qx_operand operand = reader->operands[k];
    const qx_buffer *buffer = &s->program->buffers[operand.buffer];
    const qx_writers *writers = &s->writers[operand.buffer];
    size_t reads = 0; /* an elementwise routine names its first input again as its third */
    for (size_t i = QX_OPERAND_INPUT; i < QX_MAX_OPERANDS; i++)
        reads += reader->operands[i].buffer == operand.buffer;
    if (buffer->kind != QX_BUFFER_ARENA || buffer->bytes != s->bytes || operand.offset ||
        writers->count != 1 || s->uses[operand.buffer] != 1 + reads ||
        writers->first < s->block_start || &s->program->steps[writers->first] >= reader)
        return NULL;
    const qx_step *step = &s->program->steps[writers->first];
    return stays_in_place(step) ? step : NULL;
}

/* Its arguments, if a step is that routine. */
static const void *arguments_of(const qx_step *step, const char *routine)
{
    bool matches = step && step->primitive.kind == QX_PRIMITIVE_ROUTINE &&
                   !strcmp(step->primitive.routine.name, routine);
    return matches ? step->primitive.routine.args : NULL;
}

static bool is_plain_matmul(const search *s, const qx_step *step)
{
    if (!step || step->primitive.kind != QX_PRIMITIVE_MATMUL)
        return false;
    const qx_matmul *m = &step->primitive.matmul;
    return m->weights.type == QX_FLOAT32 && qx_has_dense_rows(m) && !m->has_addend &&
           m->low == -INFINITY && m->high == INFINITY &&
           !qx_program_is_constant(s->program, step->operands[QX_OPERAND_WEIGHTS]);
}

/* Whether the fused step may read an input of `step`, which is later than `step` would. */
static bool can_wait(const search *s, const qx_step *step, size_t k)
{
    return qx_is_final_at(&s->writers[step->operands[k].buffer],
                          (size_t)(step - s->program->steps));
}

/* The same for input 0 or 1 of an elementwise step, which must take its elements in order. */
static const qx_step *elementwise_producer(const search *s, const qx_step *step, size_t input)
{
    const qx_function_args *args = step->primitive.routine.args;
    bool in_order = args->steps[input] == 1;
    for (size_t axis = 0, stride = args->cols; axis < args->rank; stride *= args->dims[axis++])
        in_order &= (size_t)args->strides[input * QX_MAX_RANK + axis] == stride;
    return in_order ? producer(s, step, QX_OPERAND_INPUT + input) : NULL;
}

/* Each of these two takes its step into the fused one, if `step` is that, and gives the step
 * before. Otherwise it gives `step`. */
static const qx_step *take_scale(const search *s, const qx_step *step, qx_attention *attention)
{
    const qx_function_args *args = arguments_of(step, "float_function");
    if (!args || (args->function != QX_FN_MUL && args->function != QX_FN_DIV) || args->rank ||
        args->steps[1])
        return step;
    const void *factor = qx_program_values(s->program, step->operands[QX_OPERAND_SECOND]);
    if (!factor)
        return step;
    attention->scale = args;
    memcpy(&attention->factor, factor, sizeof attention->factor);
    return elementwise_producer(s, step, 0);
}

static const qx_step *take_mask(const search *s, const qx_step *step, size_t keys, qx_step *fused)
{
    const qx_function_args *args = arguments_of(step, "float_function");
    if (!args || args->function != QX_FN_ADD || args->cols % keys ||
        step->operands[QX_OPERAND_INPUT].buffer == step->operands[QX_OPERAND_SECOND].buffer)
        return step;
    for (size_t mask = 2; mask-- > 0;) {
        const qx_step *before = elementwise_producer(s, step, 1 - mask);
        if (args->steps[mask] != 1 || !can_wait(s, step, QX_OPERAND_INPUT + mask) ||
            !is_plain_matmul(s, take_scale(s, before, &(qx_attention){0})))
            continue;
        fused->primitive.attention.mask = args;
        fused->primitive.attention.mask_input = mask;
        fused->operands[QX_OPERAND_MASK] = step->operands[QX_OPERAND_INPUT + mask];
        return before;
    }
    return step;
}

static bool fuse(search *s, qx_step *last)
{
    if (!is_plain_matmul(s, last) || !stays_in_place(last))
        return false;
    const qx_matmul *values = &last->primitive.matmul;
    size_t matrices = qx_matmul_matrices(values), keys = values->depth;
    s->bytes = qx_size_mul(matrices * values->rows, keys * sizeof(float));
    const qx_step *step = producer(s, last, QX_OPERAND_INPUT);
    const qx_softmax_floats_args *softmax = arguments_of(step, "softmax_floats");
    if (!softmax || softmax->logarithm || softmax->count != keys ||
        qx_matmul_input_rows(values) != matrices * values->rows)
        return false;

    qx_step fused = {
        .primitive = {.kind = QX_PRIMITIVE_ATTENTION, .attention = {.beta = softmax->beta}},
        .operands = {[QX_OPERAND_OUTPUT] = last->operands[QX_OPERAND_OUTPUT],
                     [QX_OPERAND_VALUES] = last->operands[QX_OPERAND_WEIGHTS]},
        .node = last->node};
    qx_attention *attention = &fused.primitive.attention;
    step = take_mask(s, producer(s, step, QX_OPERAND_INPUT), keys, &fused);
    step = take_scale(s, step, attention);
    if (!is_plain_matmul(s, step) || !can_wait(s, step, QX_OPERAND_INPUT) ||
        !can_wait(s, step, QX_OPERAND_WEIGHTS))
        return false;
    const qx_matmul *scores = &step->primitive.matmul;
    if (scores->rows != values->rows || scores->channels != keys ||
        qx_matmul_matrices(scores) != matrices)
        return false;

    qx_matmul *both = qx_program_alloc(s->program, 2, sizeof *both);
    if (!both)
        return false;
    both[0] = *scores;
    both[1] = *values;
    attention->scores = &both[0];
    attention->values = &both[1];
    fused.operands[QX_OPERAND_INPUT] = step->operands[QX_OPERAND_INPUT];
    fused.operands[QX_OPERAND_KEYS] = step->operands[QX_OPERAND_WEIGHTS];
    *last = fused;
    return true;
}

qx_status qx_fuse_attention(qx_program *program, const qx_pass_options *options, qx_message *why)
{
    if (qx_on_device(options->backend) || options->externals_may_overlap)
        return QX_OK;
    qx_writers *writers = qx_find_writers(program);
    size_t *uses = qx_count_uses(program);
    search s = {.program = program, .writers = writers, .uses = uses};
    bool has_memory = writers && uses, fused = false;
    for (size_t i = 0; has_memory && i < program->step_count; i++) {
        if (program->steps[i].kind == QX_STEP_LAUNCH)
            fused |= fuse(&s, &program->steps[i]);
        else
            s.block_start = i + 1;
    }
    qx_free(program->memory.allocator, writers);
    qx_free(program->memory.allocator, uses);
    if (!has_memory)
        return QX_FAIL_MEMORY(why);
    return fused ? qx_prune(program, options, why) : QX_OK;
}
