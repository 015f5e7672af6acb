/* The driver of elementwise functions. Kernels see only consecutive elements: whatever is strided
 * or broadcast along the innermost axis passes through a small buffer. */
#include "cpu/driver.h"

enum {
    TASK_ELEMENTS = 2048, /* of a row */
    BUFFER_ELEMENTS = 256,
    SHORT_ROW = 8, /* below this, starting a row costs more than striding along another axis */
    TRANSPOSE_ROWS = 64
};

typedef struct {
    qx_cpu_plan base;
    qx_map_constants constants;
    qx_walk walk;   /* with strides in bytes */
    size_t size[3]; /* of each operand's elements */
} map_plan;

static inline void move_sized(size_t count, size_t size, uint8_t *to, ptrdiff_t to_step,
                              const uint8_t *from, ptrdiff_t from_step)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
        memcpy(to + i * to_step, from + i * from_step, size);
}

static void move(size_t count, size_t size, uint8_t *to, ptrdiff_t to_step, const uint8_t *from,
                 ptrdiff_t from_step)
{
    if (size == 1 && to_step == 1 && from_step == 0)
        memset(to, *from, count);
    else if (size == 1)
        move_sized(count, 1, to, to_step, from, from_step);
    else if (size == 2)
        move_sized(count, 2, to, to_step, from, from_step);
    else if (size == 4)
        move_sized(count, 4, to, to_step, from, from_step);
    else
        move_sized(count, 8, to, to_step, from, from_step);
}

static void run_row(const map_plan *plan, size_t count, uint8_t *out, const uint8_t *const in[2])
{
    qx_map_kind kind = plan->constants.map->kind;
    qx_map_fn *kernel = plan->base.kernels->map[kind];
    ptrdiff_t step[3];
    bool strided[3];
    for (size_t k = 0; k < 3; k++) {
        step[k] = plan->walk.strides[k][plan->walk.rank - 1];
        strided[k] = step[k] != (ptrdiff_t)plan->size[k];
    }
    if (!strided[0] && !strided[1] && !strided[2]) {
        kernel(count, in[0], in[1], out, &plan->constants);
        return;
    }
    if (kind == QX_MAP_COPY) {
        move(count, plan->size[0], out, step[0], in[0], step[1]);
        return;
    }

    uint8_t buffers[3][BUFFER_ELEMENTS * sizeof(qx_affine)];
    for (ptrdiff_t done = 0; done < (ptrdiff_t)count; done += BUFFER_ELEMENTS) {
        size_t n = qx_min(BUFFER_ELEMENTS, count - (size_t)done);
        const uint8_t *from[3] = {NULL};
        for (size_t k = 1; k < 3 && in[k - 1]; k++) {
            const uint8_t *start = in[k - 1] + done * step[k];
            if (strided[k] && (step[k] || !done))
                move(n, plan->size[k], buffers[k], (ptrdiff_t)plan->size[k], start, step[k]);
            from[k] = strided[k] ? buffers[k] : start;
        }
        uint8_t *to = out + done * step[0];
        kernel(n, from[1], from[2], strided[0] ? buffers[0] : to, &plan->constants);
        if (strided[0])
            move(n, plan->size[0], to, step[0], buffers[0], (ptrdiff_t)plan->size[0]);
    }
}

/* A position in the first `axes` axes of a walk, and each operand's offset there. */
typedef struct {
    size_t index[QX_MAX_RANK];
    ptrdiff_t offset[3];
} cursor;

static cursor seek(const qx_walk *walk, size_t axes, size_t position)
{
    cursor at = {0};
    for (size_t axis = axes; position && axis-- > 0; position /= walk->dims[axis]) {
        at.index[axis] = position % walk->dims[axis];
        for (size_t k = 0; k < 3; k++)
            at.offset[k] += (ptrdiff_t)at.index[axis] * walk->strides[k][axis];
    }
    return at;
}

static void advance(const qx_walk *walk, size_t axes, cursor *at)
{
    for (size_t axis = axes; axis-- > 0;) {
        bool carry = ++at->index[axis] == walk->dims[axis];
        for (size_t k = 0; k < 3; k++)
            at->offset[k] += walk->strides[k][axis] * (carry ? 1 - (ptrdiff_t)walk->dims[axis] : 1);
        if (!carry)
            return;
        at->index[axis] = 0;
    }
}

static void map_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    (void)thread;
    const qx_cpu_job *job = argument;
    const map_plan *plan = (const map_plan *)job->plan;
    const qx_walk *walk = &plan->walk;
    size_t last = walk->rank - 1, pieces = qx_div_up(walk->dims[last], TASK_ELEMENTS);
    cursor at = seek(walk, last, first / pieces);

    for (size_t piece = first % pieces; first < end; piece = 0, advance(walk, last, &at)) {
        size_t taken = qx_min(pieces - piece, end - first), start = piece * TASK_ELEMENTS;
        const uint8_t *in[2] = {job->in[0] + at.offset[1] +
                                (ptrdiff_t)start * walk->strides[1][last]};
        if (plan->size[2])
            in[1] = job->in[1] + at.offset[2] + (ptrdiff_t)start * walk->strides[2][last];
        run_row(plan, qx_min(taken * TASK_ELEMENTS, walk->dims[last] - start),
                job->out + at.offset[0] + (ptrdiff_t)start * walk->strides[0][last], in);
        first += taken;
    }
}

/* The input is consecutive along the next to last axis, and the output along the last. */
static void transpose_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    (void)thread;
    const qx_cpu_job *job = argument;
    const map_plan *plan = (const map_plan *)job->plan;
    const qx_walk *walk = &plan->walk;
    size_t down = walk->rank - 2, pieces = qx_div_up(walk->dims[down], TRANSPOSE_ROWS);
    ptrdiff_t out_stride = walk->strides[0][down];
    for (size_t i = first; i < end; i++) {
        cursor at = seek(walk, down, i / pieces);
        size_t row = i % pieces * TRANSPOSE_ROWS;
        plan->base.kernels->transpose(
            qx_min(TRANSPOSE_ROWS, walk->dims[down] - row), walk->dims[down + 1],
            job->in[0] + at.offset[1] + row, walk->strides[1][down + 1],
            job->out + at.offset[0] + (ptrdiff_t)row * out_stride, out_stride);
    }
}

static void swap_axes(qx_walk *walk, size_t a, size_t b)
{
    qx_walk was = *walk;
    walk->dims[a] = was.dims[b];
    walk->dims[b] = was.dims[a];
    for (size_t k = 0; k < 3; k++) {
        walk->strides[k][a] = was.strides[k][b];
        walk->strides[k][b] = was.strides[k][a];
    }
}

/* Whether the map is a transposition of bytes; if so, puts its axes as transpose_tasks() needs. */
static bool arrange_transpose(map_plan *plan)
{
    qx_walk *walk = &plan->walk;
    size_t last = walk->rank - 1;
    if (plan->constants.map->kind != QX_MAP_COPY || plan->size[0] != 1 ||
        walk->strides[0][last] != 1 || walk->strides[1][last] == 1 || walk->dims[last] < SHORT_ROW)
        return false;
    for (size_t axis = 0; axis < last; axis++) {
        if (walk->strides[1][axis] == 1 && walk->dims[axis] >= SHORT_ROW) {
            swap_axes(walk, axis, last - 1);
            return true;
        }
    }
    return false;
}

static qx_status prepare(const qx_cpu *cpu, qx_cpu_plan *base, const void *const *constants,
                         qx_message *why)
{
    (void)constants, (void)why;
    map_plan *plan = (map_plan *)base;
    const qx_map *map = &base->primitive->map;
    qx_walk *walk = &plan->walk;
    qx_map_constants_init(&plan->constants, map);
    *walk = map->walk;
    size_t last = walk->rank - 1, elements = 1;
    for (size_t k = 0; k < 3; k++)
        plan->size[k] = qx_map_element_size(map, k);
    for (size_t axis = 0; axis <= last; axis++) {
        elements *= walk->dims[axis];
        for (size_t k = 0; k < 3; k++)
            walk->strides[k][axis] *= (ptrdiff_t)plan->size[k];
    }

    size_t per_cycle = map->kind == QX_MAP_COPY ? 8 : 2;
    if (arrange_transpose(plan)) {
        size_t rows = walk->dims[last - 1], planes = elements / rows / walk->dims[last];
        base->tasks = (qx_cpu_phase){planes * qx_div_up(rows, TRANSPOSE_ROWS), transpose_tasks};
    } else {
        if (last && walk->dims[last] < SHORT_ROW && walk->dims[last - 1] > walk->dims[last])
            swap_axes(walk, last - 1, last);
        if (walk->strides[0][last] != (ptrdiff_t)plan->size[0])
            per_cycle = 1;
        size_t rows = elements / walk->dims[last];
        base->tasks = (qx_cpu_phase){rows * qx_div_up(walk->dims[last], TASK_ELEMENTS), map_tasks};
    }
    base->threaded = qx_useful_threads(cpu, elements / per_cycle) > 1;
    return QX_OK;
}

const qx_cpu_driver qx_cpu_map = {sizeof(map_plan), prepare};
