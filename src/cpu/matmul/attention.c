/* The driver of attention. A task is a panel of queries, one to a lane:
 *
 *   scores[key][lane]   = sum over k of   keys(key, k)   * queries[k][lane]
 *   results[c][lane]    = sum over key of values(c, key) * softmax(scores)[key][lane]
 *
 * So the keys and values are the *rows* of both multiplications, which the kernel reads at any
 * strides. They are never packed. The softmax's sums run down the lanes, in the reference's order.
 *
 * A mask that is hugely negative for the last keys makes their weights exactly 0, unless a key is
 * huge too. And 0 adds nothing, unless a value is infinite or a NaN. So those keys and values are
 * only checked for that, and not multiplied. */
#include "cpu/driver.h"
#include "cpu/matmul/kernels.h"
#include "primitives/routines/elementwise_function.h"
#include "primitives/routines/float_math.h"

enum {
    TABLE_ROWS = 96, /* that one call of the kernel takes: a multiple of every tile's */
    CHUNK_KEYS = 96, /* whose values stay in the first-level cache while the tiles go over them */
};

/* A key is *closed* if its mask is at most this. Its logit is then at least 2^28 below any that is
 * not under -SAFE_SIZE, provided its score is within SAFE_SIZE. LEAST_BETA keeps that gap above
 * 104, where exp gives 0. */
#define CLOSED_MASK (-0x1p29F)
#define SAFE_SIZE 0x1p27F
#define LEAST_BETA 0x1p-20F

/* The keys or the values, as rows of a multiplication. */
typedef struct {
    const qx_matmul *matmul;
    size_t row, element;        /* strides */
    size_t offsets[TABLE_ROWS]; /* of the first rows */
} row_source;

typedef struct {
    qx_cpu_step base;
    row_source keys, values;
    size_t lanes, panels;                  /* of queries, for each matrix */
    size_t scores_at, mask_at, results_at; /* in a thread's scratch, after the queries */
} attention_step;

/* What is known of one matrix's keys and values from `first` on. Tasks in a row share it. */
typedef struct {
    size_t matrix, first;
    uint32_t largest_key, largest_value; /* bits */
} tail_facts;

typedef struct {
    const attention_step *step;
    const qx_float_kernels *kernels;
    size_t matrix, count; /* of queries */
    const uint8_t *keys, *values, *mask_rows[QX_MATMUL_LANES];
    uint8_t *scratch;
} task;

static const uint8_t *matrix_of(const row_source *source, const uint8_t *all, size_t n)
{
    const qx_matmul *matmul = source->matmul;
    size_t matrix = qx_matmul_offset(matmul, n, QX_OPERAND_WEIGHTS);
    return all + matrix * matmul->depth * matmul->channels * sizeof(float);
}

/* The mask for the scores that start at `element`, as the ADD would have found it. */
static const uint8_t *mask_at(const qx_attention *attention, const uint8_t *mask, size_t element)
{
    const qx_function_args *add = attention->mask;
    const int32_t *strides = add->strides + attention->mask_input * QX_MAX_RANK;
    ptrdiff_t at = (ptrdiff_t)(element % add->cols);
    for (size_t axis = 0, rest = element / add->cols; axis < add->rank; rest /= add->dims[axis++])
        at += (ptrdiff_t)(rest % add->dims[axis]) * strides[axis];
    return mask + at * (ptrdiff_t)sizeof(float);
}

/* out[i][lane] for `rows` rows from `from` on, over `length` of the depth. */
static void multiply(const task *t, const row_source *source, const uint8_t *from, size_t rows,
                     size_t length, const float *panel, bool continues, uint8_t *out)
{
    size_t line = t->step->lanes * sizeof(float);
    for (size_t top = 0; top < rows; top += TABLE_ROWS)
        t->kernels->multiply(&(qx_float_block){.count = qx_min(TABLE_ROWS, rows - top),
                                               .in = from + top * source->row,
                                               .rows = source->offsets,
                                               .pieces = 1,
                                               .length = length,
                                               .element = source->element,
                                               .lanes = t->step->lanes,
                                               .weights = panel,
                                               .continues = continues,
                                               .accumulators = out + top * line,
                                               .accumulator_stride = line});
}

static void gather_mask(const task *t, size_t keys, float *mask)
{
    size_t lanes = t->step->lanes;
    ptrdiff_t stride = t->count > 1 ? t->mask_rows[1] - t->mask_rows[0] : 0;
    bool is_even = t->count == lanes;
    for (size_t i = 2; i < t->count; i++)
        is_even &= t->mask_rows[i] - t->mask_rows[i - 1] == stride;
    if (is_even) {
        t->step->base.kernels->transpose_words.run(keys, lanes, t->mask_rows[0], stride,
                                                   (uint8_t *)mask,
                                                   (ptrdiff_t)(lanes * sizeof(float)));
        return;
    }
    memset(mask, 0, keys * lanes * sizeof(float));
    for (size_t i = 0; i < t->count; i++)
        for (size_t j = 0; j < keys; j++)
            mask[j * lanes + i] = qx_get_float(t->mask_rows[i], j);
}

/* Leaves the softmax over the first keys in the scratch. Gives whether each query has a logit among
 * them that is far above any closed key's. */
static bool weigh(const task *t, size_t keys)
{
    const attention_step *step = t->step;
    const qx_attention *attention = &step->base.primitive->attention;
    float *mask = attention->mask ? (void *)(t->scratch + step->mask_at) : NULL;
    multiply(t, &step->keys, t->keys, keys, attention->scores->depth, (void *)t->scratch, false,
             t->scratch + step->scores_at);
    if (mask)
        gather_mask(t, keys, mask);
    float largest[QX_MATMUL_LANES];
    t->kernels->softmax(&(qx_score_block){.attention = attention,
                                          .keys = keys,
                                          .lanes = step->lanes,
                                          .scores = (void *)(t->scratch + step->scores_at),
                                          .mask = mask},
                        largest);
    bool is_high = true;
    for (size_t i = 0; i < t->count; i++)
        is_high &= largest[i] >= -SAFE_SIZE;
    return is_high;
}

/* Of a rectangle, one of whose two strides is a float's size. */
static uint32_t largest_in(const task *t, const uint8_t *from, size_t rows, size_t row_stride,
                           size_t cols, size_t col_stride)
{
    return col_stride == sizeof(float) ? t->kernels->largest_size(from, rows, cols, row_stride)
                                       : t->kernels->largest_size(from, cols, rows, col_stride);
}

static void check_tail(const task *t, size_t first, tail_facts *facts)
{
    const row_source *keys = &t->step->keys, *values = &t->step->values;
    if (facts->matrix != t->matrix)
        *facts = (tail_facts){.matrix = t->matrix, .first = keys->matmul->channels};
    if (first >= facts->first)
        return;
    size_t count = facts->first - first;
    uint32_t key = largest_in(t, t->keys + first * keys->row, count, keys->row, keys->matmul->depth,
                              keys->element);
    uint32_t value = largest_in(t, t->values + first * values->element, values->matmul->channels,
                                values->row, count, values->element);
    facts->first = first;
    facts->largest_key = key > facts->largest_key ? key : facts->largest_key;
    facts->largest_value = value > facts->largest_value ? value : facts->largest_value;
}

/* The keys that are to be multiplied: all but those at the end that can be shown to add nothing. */
static size_t count_open_keys(const task *t, tail_facts *facts)
{
    enum { MOST_DEPTH = 1 << 22 }; /* below which rounding cannot double a sum */
    const qx_attention *attention = &t->step->base.primitive->attention;
    size_t all = attention->scores->channels, depth = attention->scores->depth, open = 1;
    if (!attention->mask || !(attention->beta >= LEAST_BETA) || depth > MOST_DEPTH ||
        attention->mask->low_float > CLOSED_MASK)
        return all;
    for (size_t i = t->count; i-- > 0 && open < all;)
        open = t->kernels->length_above(t->mask_rows[i], open, all, CLOSED_MASK);
    if (open == all)
        return all;

    check_tail(t, open, facts);
    uint32_t query = t->kernels->largest_size(t->scratch, 1, depth * t->step->lanes, 0);
    double score = 2.0 * (double)depth * qx_float_of(query) * qx_float_of(facts->largest_key);
    double factor = attention->scale ? fabsf(attention->factor) : 1;
    double scaled = attention->scale && attention->scale->function == QX_FN_DIV ? score / factor
                                                                                : score * factor;
    bool is_safe = score <= QX_LARGEST_FLOAT && scaled <= SAFE_SIZE &&
                   isfinite(qx_float_of(facts->largest_value));
    return is_safe ? open : all;
}

static void attend(const task *t, tail_facts *facts, uint8_t *out)
{
    const attention_step *step = t->step;
    size_t all = step->keys.matmul->channels, channels = step->values.matmul->channels;
    size_t keys = count_open_keys(t, facts);
    if (!weigh(t, keys) && keys < all)
        weigh(t, keys = all);

    /* Values whose keys are consecutive are read straight through. */
    const float *weights = (const void *)(t->scratch + step->scores_at);
    size_t chunk = step->values.element == sizeof(float) ? keys : CHUNK_KEYS;
    uint8_t *results = t->scratch + step->results_at;
    for (size_t j = 0; j < keys; j += chunk)
        multiply(t, &step->values, t->values + j * step->values.element, channels,
                 qx_min(chunk, keys - j), weights + j * step->lanes, j != 0, results);
    for (size_t i = 0; i < channels * step->lanes; i++)
        qx_put_float(results, i, qx_get_float(results, i));
    step->base.kernels->transpose_words.run(t->count, channels, results,
                                            (ptrdiff_t)(step->lanes * sizeof(float)), out,
                                            (ptrdiff_t)(channels * sizeof(float)));
}

static void attention_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    const qx_cpu_job *job = argument;
    const attention_step *step = (const attention_step *)job->step;
    const qx_attention *attention = &step->base.primitive->attention;
    const qx_matmul *scores = attention->scores;
    size_t line = step->lanes * sizeof(float), query_bytes = scores->depth * sizeof(float);
    tail_facts facts = {.matrix = SIZE_MAX};
    for (size_t index = first; index < end; index++) {
        size_t n = index / step->panels, top = index % step->panels * step->lanes;
        size_t row = n * scores->rows + top;
        task t = {.step = step,
                  .kernels = step->base.kernels->floats,
                  .matrix = n,
                  .count = qx_min(step->lanes, scores->rows - top),
                  .keys = matrix_of(&step->keys, job->in[QX_OPERAND_KEYS], n),
                  .values = matrix_of(&step->values, job->in[QX_OPERAND_VALUES], n),
                  .scratch = qx_thread_scratch(job, thread)};
        for (size_t i = 0; attention->mask && i < t.count; i++)
            t.mask_rows[i] =
                mask_at(attention, job->in[QX_OPERAND_MASK], (row + i) * scores->channels);

        const uint8_t *queries = job->in[QX_OPERAND_INPUT] + top * query_bytes +
                                 qx_matmul_offset(scores, n, QX_OPERAND_INPUT) * sizeof(float);
        if (t.count < step->lanes)
            memset(t.scratch, 0, scores->depth * line);
        step->base.kernels->transpose_words.run(scores->depth, t.count, queries,
                                                (ptrdiff_t)query_bytes, t.scratch, (ptrdiff_t)line);
        attend(&t, &facts, job->out + row * attention->values->channels * sizeof(float));
    }
}

static void describe_rows(const qx_matmul *matmul, row_source *source)
{
    source->matmul = matmul;
    source->row = matmul->weights.channel * sizeof(float);
    source->element = matmul->weights.element * sizeof(float);
    for (size_t i = 0; i < TABLE_ROWS; i++)
        source->offsets[i] = i * source->row;
}

static qx_status plan_attention(qx_cpu_step *base, qx_constants *constants, qx_message *why)
{
    enum { MULTIPLIES_PER_CYCLE = 4 }; /* with few queries, which is when it matters */
    (void)constants, (void)why;
    attention_step *step = (attention_step *)base;
    const qx_attention *attention = &base->primitive->attention;
    const qx_matmul *scores = attention->scores;
    const qx_float_kernels *kernels = base->kernels->floats;
    describe_rows(scores, &step->keys);
    describe_rows(attention->values, &step->values);
    step->lanes = scores->rows <= kernels->vector_lanes ? kernels->vector_lanes : QX_MATMUL_LANES;
    step->panels = qx_div_up(scores->rows, step->lanes);

    size_t line = step->lanes * sizeof(float);
    size_t score_bytes = qx_round_up(qx_size_mul(scores->channels, line), QX_ALIGNMENT);
    step->scores_at = qx_round_up(qx_size_mul(scores->depth, line), QX_ALIGNMENT);
    step->mask_at = qx_size_add(step->scores_at, score_bytes);
    step->results_at = qx_size_add(step->mask_at, attention->mask ? score_bytes : 0);
    base->thread_scratch =
        qx_round_up(qx_size_add(step->results_at, qx_size_mul(attention->values->channels, line)),
                    QX_ALIGNMENT);
    base->kernel_name = kernels->attention_name;
    base->tasks =
        (qx_cpu_phase){.count = qx_matmul_matrices(scores) * step->panels, .run = attention_tasks};
    base->threaded =
        base->tasks.count > 1 &&
        qx_useful_threads(base->cpu, qx_primitive_work(base->primitive) / MULTIPLIES_PER_CYCLE) > 1;
    return QX_OK;
}

const qx_cpu_driver qx_cpu_attention = {.step_bytes = sizeof(attention_step),
                                        .plan = plan_attention};
