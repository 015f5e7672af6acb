/* Constants that lowering works out. */
#ifndef QX_OPS_CONSTANT_H
#define QX_OPS_CONSTANT_H

#include "primitives/program.h"

/* A constant buffer of memory that lives as long as the program, with no copy. */
qx_operand qx_constant_at(qx_program *program, const void *data, size_t bytes);

/* Makes a constant buffer. Returns where to write its elements, unless the program is not
 * recording. Nothing may keep that pointer: see qx_program_table(). */
void *qx_new_table(qx_program *program, size_t count, size_t size, qx_operand *table);

qx_operand qx_zeros(qx_program *program, size_t count, size_t size);

#endif
