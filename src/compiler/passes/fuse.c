/* Fusing a sum into the product before it. */
#include "primitives/program.h"

/* The number of elements that a product writes, if they follow one another; otherwise 0. */
static size_t dense_elements(const qx_conv *conv)
{
    size_t row = conv->x.out * conv->channels, image = conv->y.out * row;
    bool dense = (conv->x.out == 1 || conv->out.pixel == conv->channels) &&
                 (conv->y.out == 1 || conv->out.row == row) &&
                 (conv->batch == 1 || conv->out.batch == image);
    return dense ? conv->batch * image : 0;
}

static bool adds_elements_of(const qx_map *map, const qx_conv *conv)
{
    const qx_walk *walk = &map->walk;
    qx_type type = conv->stage.type;
    return map->kind == QX_MAP_ADD && qx_type_in(type, QX_8_BIT) && map->in_type == type &&
           map->second_type == type && map->out_type == type && walk->rank == 1 &&
           walk->dims[0] == dense_elements(conv) && walk->strides[0][0] == 1 &&
           walk->strides[1][0] == 1 && walk->strides[2][0] == 1;
}

/* uses[b] counts the operands that are in buffer b. */
static bool fuse(const qx_program *program, const size_t *uses, qx_step *product,
                 const qx_step *sum)
{
    qx_conv *conv = &product->primitive.conv;
    if (product->primitive.kind != QX_PRIMITIVE_CONV || conv->residual.present || product->series ||
        sum->primitive.kind != QX_PRIMITIVE_MAP || !adds_elements_of(&sum->primitive.map, conv))
        return false;

    qx_operand between = product->operands[0], out = sum->operands[0];
    bool second = sum->operands[2].buffer == between.buffer;
    qx_operand read = sum->operands[second ? 2 : 1], other = sum->operands[second ? 1 : 2];
    const qx_buffer *buffers = program->buffers;
    if (read.buffer != between.buffer || read.offset != between.offset ||
        buffers[between.buffer].kind != QX_BUFFER_ARENA || uses[between.buffer] != 2)
        return false;

    /* In a batch, the residual's samples must be as far apart as the output's. */
    if (buffers[other.buffer].kind == QX_BUFFER_CONSTANT || other.buffer == out.buffer ||
        buffers[other.buffer].bytes != buffers[out.buffer].bytes)
        return false;
    for (size_t k = 1; k < QX_MAX_OPERANDS; k++)
        if (product->operands[k].buffer == out.buffer)
            return false;

    conv->residual = (qx_residual){true, second, sum->primitive.map.binary};
    product->operands[0] = out;
    product->operands[QX_OPERAND_RESIDUAL] = other;
    return true;
}

void qx_program_fuse_residuals(qx_program *program)
{
    size_t *uses = qx_program_alloc(program, program->buffer_count, sizeof *uses);
    if (!uses)
        return;
    memset(uses, 0, program->buffer_count * sizeof *uses);
    qx_step *steps = program->steps;
    for (size_t i = 0; i < program->step_count; i++)
        for (size_t k = 0; k < QX_MAX_OPERANDS; k++)
            uses[steps[i].operands[k].buffer]++;

    size_t kept = 0;
    for (size_t i = 0; i < program->step_count; i++)
        if (!kept || !fuse(program, uses, &steps[kept - 1], &steps[i]))
            steps[kept++] = steps[i];
    program->step_count = kept;
}
