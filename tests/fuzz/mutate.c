/* Changes to a model that leave it well enough formed to reach the operators. */
#include "sketch.h"

#include "ops/op.h"

#include <math.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t bytes, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t bytes, size_t capacity, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_bytes, const uint8_t *second,
                                 size_t second_bytes, uint8_t *out, size_t capacity, unsigned seed);

static rng dice;
static sketch model, other;

static size_t below(size_t count)
{
    return count ? rng_size(&dice, 0, count - 1) : 0;
}

#define ONE_OF(array) ((array)[below(COUNT(array))])

static double draw_integer(double old)
{
    static const double edges[] = {8,      16,     32,     64,     128,    256,
                                   1024,   32768,  65536,  0x1p20, 0x1p24, 0x1p30,
                                   0x1p31, 0x1p31, 0x1p32, 0x1p40, 0x1p62, 0x1p63};
    switch (below(8)) {
    case 0:
    case 1:
        return (ONE_OF(edges) - (double)below(2)) * (below(4) ? 1 : -1);
    case 2:
        return old + (below(2) ? 1 : -1);
    case 3:
        return below(2) ? old * 2 : -old;
    case 4:
        return (double)below(70);
    default:
        return rng_range(&dice, -2, 5);
    }
}

static double draw_size(double old)
{
    return below(8) ? fabs(draw_integer(old)) : 0;
}

static double draw_real(double old)
{
    static const double edges[] = {0,        1,        0.5,       2,        1 / 128., 1 / 256.,
                                   0x1p-12,  0x1p-15,  0x1p-31,   0x1p31,   0x1p63,   0x1p-126,
                                   0x1p-149, 0x1p-149, 3.4028e38, INFINITY, NAN,      -1};
    switch (below(4)) {
    case 0:
        return ONE_OF(edges);
    case 1:
        return ldexp(below(2) ? 1 : 1 + (double)below(1024) / 1024, rng_range(&dice, -149, 127));
    default:
        return ldexp(old == 0 ? 1 : old, rng_range(&dice, -34, 34));
    }
}

static double draw_signed_real(double old)
{
    return below(3) ? draw_real(old) : -draw_real(old);
}

static double draw_id(double old)
{
    return below(6) ? (double)below(model.tensor_count) : below(4) ? -1 : draw_integer(old);
}

static void change_list(numbers *list, double (*draw)(double))
{
    size_t at = below(list->count), kind = list->count ? below(10) : 0;
    if (kind == 0 && list->count < MOST_NUMBERS) {
        at = below(list->count + 1);
        memmove(list->at + at + 1, list->at + at, (list->count++ - at) * sizeof *list->at);
        list->at[at] = below(2) ? 1 : draw(1);
    } else if (kind == 1) {
        memmove(list->at + at, list->at + at + 1, (--list->count - at) * sizeof *list->at);
    } else if (kind == 2) {
        size_t with = below(list->count);
        double kept = list->at[at];
        list->at[at] = list->at[with];
        list->at[with] = kept;
    } else if (kind == 3) {
        double value = draw(list->at[at]);
        for (size_t i = 0; i < list->count; i++)
            list->at[i] = value;
    } else {
        list->at[at] = draw(list->at[at]);
    }
}

static void replace(numbers *list, double old, double value)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->at[i] == old && below(12))
            list->at[i] = value;
}

static qx_type draw_type(void)
{
    return (qx_type)rng_range(&dice, QX_INT8, below(8) ? QX_BOOL : QX_COMPLEX64);
}

static void retype(sketch_tensor *tensor, qx_type type)
{
    tensor->type = type;
    if (below(4))
        tensor->zeros.count = 0;
    if (type <= QX_INT16 && !tensor->scales.count)
        numbers_add(&tensor->scales, 1 / 128.);
}

/* Tensors must agree, so these change a size, a type or a scale nearly wherever it stands. */
static void change_everywhere(const sketch_tensor *like)
{
    size_t kind = below(6);
    const numbers *list = kind == 0 ? &like->scales : &like->shape;
    double old = list->count ? list->at[below(list->count)] : 1;
    double value = kind == 0 ? draw_real(old) : draw_size(old);
    qx_type old_type = like->type, type = draw_type();
    for (sketch_tensor *t = model.tensors; t < model.tensors + model.tensor_count; t++) {
        if (kind == 0)
            replace(&t->scales, old, value);
        else if (kind == 1 && t->type == old_type)
            retype(t, type);
        else if (kind > 1)
            replace(&t->shape, old, value);
        if (kind == 2 && t->type == QX_INT32)
            replace(&t->values, old, value);
    }
}

static void change_tensor(sketch_tensor *tensor)
{
    size_t kind = below(16);
    if (kind < 4 && tensor->role != ROLE_COMPUTED)
        change_list(&tensor->values, tensor->type == QX_FLOAT32 ? draw_signed_real : draw_integer);
    else if (kind < 8 && tensor->role != ROLE_COMPUTED)
        change_list(&tensor->shape, draw_size);
    else if (kind < 11)
        change_list(&tensor->scales, draw_real);
    else if (kind == 11)
        change_list(&tensor->zeros, draw_integer);
    else if (kind == 12)
        tensor->axis = (numbers){below(3) > 0, {(double)below(tensor->shape.count)}};
    else if (kind == 13)
        retype(tensor, draw_type());
    else
        tensor->role = !below(4)                    ? (tensor_role)below(ROLES)
                       : tensor->role == ROLE_INPUT ? ROLE_CONSTANT
                                                    : ROLE_INPUT;
}

static void change_option(sketch_node *node)
{
    const qx_op_def *op = qx_op_find(node->op);
    size_t count = 0, at = 0;
    while (op && op->options && op->options[count].name)
        count++;
    if (!count)
        return;
    const qx_option_spec *spec = &op->options[below(count)];
    while (at < node->option_count && (strcmp(node->options[at].name, spec->name) || !below(8)))
        at++;
    if (at == MOST_OPTIONS)
        return;
    double old = at < node->option_count ? node->options[at].value : spec->fallback;
    double value = spec->is_float ? draw_signed_real(old) : draw_integer(old);
    node->option_count += at == node->option_count;
    snprintf(node->options[at].name, WORD_BYTES, "%s", spec->name);
    node->options[at].value = below(16) ? fmin(fmax(value, spec->low), spec->high) : value;
}

/* Mostly takes an operator of the same group, and keeps the options that it has too. */
static void change_operator(sketch_node *node)
{
    size_t groups = 0, count = 0, kept = 0;
    const qx_op_def *const *group = NULL;
    for (; qx_op_tables[groups]; groups++)
        for (const qx_op_def *const *op = qx_op_tables[groups]; *op; op++)
            if (!strcmp((*op)->name, node->op))
                group = qx_op_tables[groups];
    if (!group || !below(4))
        group = qx_op_tables[below(groups)];
    while (group[count])
        count++;
    const qx_op_def *op = group[below(count)];
    snprintf(node->op, WORD_BYTES, "%s", op->name);
    node->in.count = qx_min(node->in.count, op->most_inputs);
    for (size_t i = 0; i < node->option_count; i++)
        for (const qx_option_spec *spec = op->options; spec && spec->name; spec++)
            if (!strcmp(spec->name, node->options[i].name))
                node->options[kept++] = node->options[i];
    node->option_count = kept;
}

static void change_node(sketch_node *node)
{
    size_t kind = below(16);
    if (kind < 8) {
        change_option(node);
    } else if (kind < 11) {
        change_operator(node);
    } else if (kind < 14) {
        change_list(&node->in, draw_id);
    } else if (kind == 14) {
        change_list(below(3) ? &node->out : &node->via, draw_id);
    } else if (below(2)) {
        sketch_node *with = &model.nodes[below(model.node_count)], kept = *with;
        *with = *node;
        *node = kept;
    } else {
        *node = model.nodes[below(model.node_count)];
    }
}

static void change(void)
{
    size_t kind = below(32);
    if (kind < 15 && model.tensor_count)
        change_tensor(&model.tensors[below(model.tensor_count)]);
    else if (kind < 22 && model.tensor_count)
        change_everywhere(&model.tensors[below(model.tensor_count)]);
    else if (kind < 31 && model.node_count)
        change_node(&model.nodes[below(model.node_count)]);
    else
        change_list(&model.outputs, draw_id);
}

static size_t finish(uint8_t *out, size_t capacity)
{
    if (!model.seed.count || below(2))
        model.seed = (numbers){1, {(double)below(1000)}};
    return sketch_write(&model, out, capacity);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t bytes, size_t capacity, unsigned seed)
{
    dice.state = seed;
    if (is_tflite(data, bytes) && !below(8))
        return LLVMFuzzerMutate(data, bytes, capacity);
    sketch_read(&model, data, bytes);
    do
        change();
    while (!below(3));
    return finish(data, capacity);
}

static void renumber(numbers *ids, double first, double joint, double source)
{
    for (size_t i = 0; i < ids->count; i++)
        if (ids->at[i] >= 0)
            ids->at[i] = ids->at[i] == joint ? source : ids->at[i] + first;
}

/* Appends the second model, with an output of the first in place of one of its inputs. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_bytes, const uint8_t *second,
                                 size_t second_bytes, uint8_t *out, size_t capacity, unsigned seed)
{
    dice.state = seed;
    sketch_read(&model, first, first_bytes);
    sketch_read(&other, second, below(4) ? 0 : second_bytes); /* small models run faster */
    size_t base = model.tensor_count, joint = 0;
    while (joint < other.tensor_count && (other.tensors[joint].role != ROLE_INPUT || !below(4)))
        joint++;
    size_t source = model.outputs.count ? (size_t)whole(model.outputs.at[0]) : base;
    if (source >= base || joint == other.tensor_count || base + other.tensor_count > MOST_TENSORS ||
        model.node_count + other.node_count > MOST_NODES / 2) {
        change();
        return finish(out, capacity);
    }
    for (size_t i = 0; i < other.tensor_count; i++) {
        sketch_tensor *tensor = &model.tensors[model.tensor_count++];
        const sketch_tensor *old = &other.tensors[joint];
        *tensor = other.tensors[i];
        if (tensor->type != old->type)
            continue;
        tensor->type = model.tensors[source].type;
        if (tensor->scales.count == 1 && tensor->scales.at[0] == old->scales.at[0]) {
            tensor->scales = model.tensors[source].scales;
            tensor->zeros = model.tensors[source].zeros;
        }
    }
    for (size_t i = 0; i < other.node_count; i++) {
        sketch_node *node = &model.nodes[model.node_count++];
        *node = other.nodes[i];
        renumber(&node->in, (double)base, (double)joint, (double)source);
        renumber(&node->out, (double)base, -1, 0);
        renumber(&node->via, (double)base, -1, 0);
    }
    renumber(&other.outputs, (double)base, -1, 0);
    if (!below(3))
        numbers_add(&other.outputs, (double)source);
    model.outputs = other.outputs;
    return finish(out, capacity);
}
