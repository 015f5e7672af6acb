#include "ops/constant.h"

#include "primitives/constants.h"

qx_operand qx_constant_at(qx_program *program, const void *data, size_t bytes)
{
    return qx_program_buffer(program,
                             (qx_buffer){.kind = QX_BUFFER_CONSTANT, .bytes = bytes, .data = data});
}

qx_operand qx_borrow_constant(qx_program *program, const void *data, size_t bytes)
{
    qx_buffer borrowed = {
        .kind = QX_BUFFER_CONSTANT, .bytes = bytes, .data = data, .lasting = true};
    return program->store ? qx_program_buffer(program, borrowed)
                          : qx_program_constant(program, data, bytes);
}

qx_operand qx_join_constants(qx_program *program, const void *const *pieces, size_t count,
                             size_t piece_bytes)
{
    QX_ASSERT(count <= QX_MOST_JOINED);
    qx_operand joined = qx_program_temporary(program, qx_size_mul(count, piece_bytes));
    if (!program->store || !piece_bytes) {
        uint8_t *table = qx_program_table(program, joined.buffer);
        for (size_t i = 0; table && piece_bytes && i < count; i++)
            memcpy(table + i * piece_bytes, pieces[i], piece_bytes);
        return joined;
    }

    qx_map copy = {.kind = QX_MAP_COPY,
                   .in_type = QX_UINT8,
                   .out_type = QX_UINT8,
                   .walk = {.rank = 1, .dims = {piece_bytes}, .strides = {{1}, {1}}}};
    qx_step steps[QX_MOST_JOINED];
    for (size_t i = 0; i < count; i++)
        steps[i] = (qx_step){.primitive = {.kind = QX_PRIMITIVE_MAP, .map = copy},
                             .operands = {{.buffer = joined.buffer, .offset = i * piece_bytes},
                                          qx_borrow_constant(program, pieces[i], piece_bytes)}};
    if (count && !program->failed)
        qx_defer(program, steps, count);
    return joined;
}

void *qx_new_table(qx_program *program, size_t count, size_t size, qx_operand *table)
{
    *table = qx_program_temporary(program, qx_size_mul(count, size));
    return qx_program_table(program, table->buffer);
}

qx_operand qx_zeros(qx_program *program, size_t count, size_t size)
{
    qx_operand table;
    void *data = qx_new_table(program, count, size, &table);
    if (data)
        memset(data, 0, count * size);
    return table;
}
