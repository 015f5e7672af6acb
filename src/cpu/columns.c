/* The driver of depthwise convolutions by columns.
 *
 * An output row is cut into periods of a few whole pixels, and each period into the same columns,
 * so there is one panel for each column of a period. A task is some rows of some panels. */
#include "cpu/conv.h"

enum {
    MOST_TAPS = 32,      /* along one axis ... */
    MOST_REACH = 256,    /* ... and rows from the first tap to the last */
    PERIOD_BYTES = 1024, /* the most, unless one pixel has more */
    SHORT_ROW = 4,
    TASK_ROWS = 32
};

typedef struct {
    qx_cpu_plan base;
    qx_column *columns; /* of a whole row */
    size_t column_count, panel_count, panel_bytes;
    size_t height, tiles_down, parts;
} columns_plan;

bool qx_suits_columns(const qx_kernels *kernels, const qx_conv *conv, const void *const *constants)
{
    if (conv->y.out == 1 && conv->x.out > SHORT_ROW) /* starting a column would be all the cost */
        return false;
    return kernels->column_depthwise.run && qx_is_depthwise(conv) &&
           qx_has_constant_weights(conv, constants) && !conv->weights.batch &&
           qx_type_in(conv->stage.type, QX_8_BIT) && conv->x.taps <= MOST_TAPS &&
           conv->y.taps <= MOST_TAPS && conv->y.stride <= conv->y.taps &&
           qx_size_mul(conv->y.taps - 1, conv->y.dilation) <= MOST_REACH;
}

static size_t columns_of(size_t pixels, size_t channels)
{
    return qx_div_up(pixels * channels, QX_COLUMN_BYTES);
}

static size_t columns_in_row(const qx_conv *conv, size_t period)
{
    return conv->x.out / period * columns_of(period, conv->channels) +
           columns_of(conv->x.out % period, conv->channels);
}

/* The shortest that makes the fewest columns. */
static size_t choose_period(const qx_conv *conv)
{
    size_t best = 1,
           longest = conv->out.pixel == conv->channels ? PERIOD_BYTES / conv->channels : 1;
    for (size_t period = 2; period <= qx_min(longest, conv->x.out); period++)
        if (columns_in_row(conv, period) < columns_in_row(conv, best))
            best = period;
    return best;
}

static uint64_t byte_mask(size_t first, size_t count)
{
    return (count < 64 ? ((uint64_t)1 << count) - 1 : UINT64_MAX) << first;
}

/* The column of `bytes` bytes that starts at a channel of output pixel x. Each of its pixels takes
 * a layer of pieces, unless their inputs follow one another too. */
static bool make_column(qx_region *memory, const qx_conv *conv, size_t x, size_t channel,
                        size_t bytes, qx_column *column)
{
    const qx_axis *axis = &conv->x;
    bool joined = axis->stride * conv->in.pixel == conv->channels;
    size_t layers = joined ? 1 : qx_div_up(channel + bytes, conv->channels);
    size_t taps = qx_round_up(axis->taps, 4);
    qx_piece *pieces = qx_region_alloc(memory, layers * taps, sizeof *pieces);
    if (!pieces)
        return false;
    memset(pieces, 0, layers * taps * sizeof *pieces);
    *column = (qx_column){x * conv->out.pixel + channel, byte_mask(0, bytes), pieces, layers};
    for (size_t done = 0; done < bytes; x++, channel = 0, pieces += joined ? 0 : taps) {
        size_t count = qx_min(conv->channels - channel, bytes - done);
        for (size_t t = 0; t < axis->taps; t++) {
            size_t from = x * axis->stride + t * axis->dilation - axis->pad; /* wraps in padding */
            if (from >= axis->in)
                continue;
            pieces[t].mask |= byte_mask(done, count);
            pieces[t].offset = (ptrdiff_t)(from * conv->in.pixel + channel) - (ptrdiff_t)done;
        }
        done += count;
    }
    return true;
}

static bool make_columns(columns_plan *plan, const qx_conv *conv)
{
    size_t period = choose_period(conv), channels = conv->channels;
    plan->panel_count = columns_of(period, channels);
    plan->column_count = columns_in_row(conv, period);
    plan->columns = qx_region_alloc(&plan->base.memory, plan->column_count, sizeof *plan->columns);
    for (size_t i = 0; plan->columns && i < plan->column_count; i++) {
        size_t x = i / plan->panel_count * period, start = i % plan->panel_count * QX_COLUMN_BYTES;
        size_t left = qx_min(period, conv->x.out - x) * channels - start;
        if (!make_column(&plan->base.memory, conv, x + start / channels, start % channels,
                         qx_min(left, QX_COLUMN_BYTES), &plan->columns[i]))
            return false;
    }
    return plan->columns;
}

static void column_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    const qx_cpu_job *job = argument;
    const columns_plan *plan = (const columns_plan *)job->plan;
    const qx_conv *conv = &plan->base.primitive->conv;
    const qx_column_depthwise *kernel = &plan->base.kernels->column_depthwise;
    const uint8_t *packed = plan->base.packed;
    uint8_t *scratch = qx_thread_scratch(job, thread);
    size_t tiles = conv->batch * plan->tiles_down;

    for (size_t i = first; i < end; i++) {
        size_t part = i / tiles, sample = i % tiles / plan->tiles_down;
        size_t y = i % plan->tiles_down * plan->height;
        size_t height = qx_min(plan->height, conv->y.out - y);
        size_t left = part * plan->panel_count / plan->parts;
        size_t right = (part + 1) * plan->panel_count / plan->parts;
        const uint8_t *image = job->in[0] + sample * conv->in.batch;
        uint8_t *out = job->out + sample * conv->out.batch;
        for (size_t start = 0; start < plan->column_count; start += plan->panel_count)
            for (size_t p = left; p < qx_min(right, plan->column_count - start); p++)
                kernel->run(conv, &plan->columns[start + p], y, height, image,
                            packed + p * plan->panel_bytes, scratch, out);
    }
}

/* Threads divide the rows, or the channels where a product before this would have. */
static void divide_work(columns_plan *plan, const qx_cpu *cpu, const qx_conv *conv)
{
    size_t rows = conv->batch * conv->y.out;
    size_t cycles = 16 + 2 * conv->y.taps * qx_div_up(conv->x.taps, 4);
    size_t threads = qx_useful_threads(cpu, qx_size_mul(rows * plan->column_count, cycles));
    bool by_channels = rows * conv->x.out * 8 < conv->channels;
    plan->parts = by_channels ? qx_min(threads, plan->panel_count) : 1;
    size_t ways = conv->batch >= threads ? 1 : threads / plan->parts;
    plan->height = qx_even_piece(conv->y.out, TASK_ROWS, ways);
    plan->tiles_down = qx_div_up(conv->y.out, plan->height);
    plan->base.threaded = threads > 1;
    plan->base.tasks = (qx_cpu_phase){conv->batch * plan->tiles_down * plan->parts, column_tasks};
}

static qx_status prepare(const qx_cpu *cpu, qx_cpu_plan *base, const void *const *constants,
                         qx_message *why)
{
    columns_plan *plan = (columns_plan *)base;
    const qx_conv *conv = &base->primitive->conv;
    const qx_column_depthwise *kernel = &base->kernels->column_depthwise;
    if (!make_columns(plan, conv))
        return QX_FAIL_MEMORY(why);
    divide_work(plan, cpu, conv);
    base->thread_scratch = kernel->scratch_bytes(conv, plan->height);

    plan->panel_bytes = kernel->panel_bytes(conv);
    base->packed = qx_alloc(cpu->allocator, qx_size_mul(plan->panel_count, plan->panel_bytes));
    if (!base->packed)
        return QX_FAIL_MEMORY(why);
    qx_weights weights = qx_conv_weights(conv, constants[2], constants[3], 0, conv->channels);
    for (size_t p = 0; p < plan->panel_count; p++)
        kernel->pack(conv, &weights, p * QX_COLUMN_BYTES,
                     (uint8_t *)base->packed + p * plan->panel_bytes);
    return QX_OK;
}

const qx_cpu_driver qx_cpu_columns = {sizeof(columns_plan), prepare};
