/* The driver of depthwise convolutions by columns. It takes an output row as plain bytes, so that
 * any number of channels fills the vectors.
 *
 * A row is cut into *periods* of a few whole pixels, and each period into the same columns, so one
 * panel serves the same column of every period. With 96 channels:
 *
 *   pixels   |     0     |     1     |     2     |     3     |
 *   columns  |   0   |   1   |   2   |   3   |   4   |   5   |
 *   panels   |   0   |   1   |   2   |   0   |   1   |   2   |
 *            |<------ period ------->|
 *
 * A narrow image may take a shorter period, which uses only the first few panels. */
#include "cpu/conv/step.h"

/* These bound the scratch, which holds all the input rows of a task for each group of four taps. */
enum {
    MOST_TAPS = 32,  /* along one axis */
    MOST_REACH = 256 /* in rows, from the first tap to the last */
};

typedef struct {
    size_t count, period_panels;
    qx_column all[]; /* of a row */
} column_list;

bool qx_takes_columns(const qx_conv_request *request)
{
    const qx_conv *conv = request->conv;
    return qx_is_depthwise(conv) && request->constant && !conv->weights.batch &&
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

/* The shortest that makes the fewest columns. A column cannot cross a gap between pixels. */
static size_t choose_period(const qx_conv *conv)
{
    size_t longest = conv->out.pixel == conv->channels ? qx_longest_period(conv->channels) : 1;
    size_t best = 1;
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
    *column = (qx_column){.offset = x * conv->out.pixel + channel,
                          .mask = byte_mask(0, bytes),
                          .pieces = pieces,
                          .layers = layers};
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

/* NULL if there is no memory. */
static const column_list *list_columns(qx_conv_step *step)
{
    const qx_conv *conv = &step->conv;
    qx_region *memory = &step->base.memory;
    size_t period = choose_period(conv), channels = conv->channels;
    size_t count = columns_in_row(conv, period), panels = columns_of(period, channels);
    column_list *list = qx_region_alloc(
        memory, qx_size_add(sizeof *list, qx_size_mul(count, sizeof *list->all)), 1);
    if (!list)
        return NULL;
    list->count = count;
    list->period_panels = panels;
    for (size_t i = 0; i < count; i++) {
        size_t x = i / panels * period, start = i % panels * QX_COLUMN_BYTES;
        size_t left = qx_min(period, conv->x.out - x) * channels - start;
        if (!make_column(memory, conv, x + start / channels, start % channels,
                         qx_min(left, QX_COLUMN_BYTES), &list->all[i]))
            return NULL;
        list->all[i].pixels_ahead = qx_div_up(step->method->columns.prefetch_bytes, channels);
    }
    return list;
}

qx_status qx_plan_columns(qx_conv_step *step, qx_message *why)
{
    enum {
        ROW_CYCLES = 16,  /* for one row of a column: to load, requantize and store it ... */
        GROUP_CYCLES = 2, /* ... and for each group of four taps */

        /* With so many channels for each pixel, the GEMM before this step divided its channels
         * between the threads. Doing the same keeps each one's output in its own cache. */
        CHANNELS_PER_PIXEL = 8
    };
    const qx_conv *conv = &step->conv;
    const qx_column_kernel *kernel = &step->method->columns;
    const column_list *list = step->own = list_columns(step);
    if (!list)
        return QX_FAIL_MEMORY(why);

    size_t cycles = ROW_CYCLES + GROUP_CYCLES * conv->y.taps * qx_div_up(conv->x.taps, 4);
    size_t threads = qx_useful_threads(
        step->base.cpu, qx_size_mul(conv->batch * conv->y.out * list->count, cycles));
    bool divides_panels = qx_all_rows(conv) * CHANNELS_PER_PIXEL < conv->channels;
    size_t parts = divides_panels ? qx_min(threads, list->period_panels) : 1;
    size_t ways = conv->batch >= threads ? 1 : threads / parts;
    qx_set_tiles(step, qx_even_piece(conv->y.out, kernel->task_rows, ways), conv->x.out);
    qx_make_tasks(step, threads, parts, 1);
    step->base.thread_scratch = kernel->scratch_bytes(conv, step->tile_height);
    return QX_OK;
}

void qx_run_columns(const qx_conv_task *task)
{
    const qx_conv_step *step = task->step;
    const column_list *list = step->own;
    size_t end = qx_min(task->end, list->period_panels);
    for (size_t start = 0; start < list->count; start += list->period_panels)
        for (size_t i = task->first; i < qx_min(end, list->count - start); i++)
            step->method->columns.compute(&step->conv, &list->all[start + i], task->tile.y,
                                          task->tile.height, task->image,
                                          task->panels + i * step->layout.panel_bytes,
                                          qx_stage_at(step, i), task->scratch, task->out);
}
