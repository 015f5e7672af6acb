/* Constants that lowering works out. */
#ifndef QX_OPS_CONSTANT_H
#define QX_OPS_CONSTANT_H

#include "primitives/program.h"

/* A constant buffer of memory that lives as long as the program, with no copy. */
qx_operand qx_constant_at(qx_program *program, const void *data, size_t bytes);

/* A constant of data that a model's plan may borrow, such as qx_input_data() gives. A stand-alone
 * operator, whose program has no store, gets a copy. */
qx_operand qx_borrow_constant(qx_program *program, const void *data, size_t bytes);

#define QX_MOST_JOINED 4

/* A constant of up to that many such pieces, end to end. A model's plan defers it. */
qx_operand qx_join_constants(qx_program *program, const void *const *pieces, size_t count,
                             size_t piece_bytes);

/* Makes a constant buffer. Returns where to write its elements, unless the program is not
 * recording. Nothing may keep that pointer: see qx_program_table(). */
void *qx_new_table(qx_program *program, size_t count, size_t size, qx_operand *table);

/* qx_program_derive(), for a recipe that cannot fail. NULL if the program is not recording. */
static inline const void *qx_derived_table(qx_program *program, qx_table_recipe recipe)
{
    const void *table = NULL;
    return qx_program_derive(program, &recipe, &table, NULL) == QX_OK ? table : NULL;
}

qx_operand qx_zeros(qx_program *program, size_t count, size_t size);

#endif
