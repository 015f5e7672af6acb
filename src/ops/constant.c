#include "ops/constant.h"

qx_operand qx_constant_at(qx_program *program, const void *data, size_t bytes)
{
    return qx_program_buffer(program,
                             (qx_buffer){.kind = QX_BUFFER_CONSTANT, .bytes = bytes, .data = data});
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
