/* Asking the back end to plan each step, and giving it the constants that it needs. */
#ifndef QX_COMPILER_PREPARE_H
#define QX_COMPILER_PREPARE_H

#include "compiler/arena.h"
#include "compiler/executable.h"

/* Fills in executable->steps, and the bytes of each step's scratch. Afterwards the program holds
 * the values of only those constants that launches read, on the device if there is one. */
qx_status qx_prepare_steps(qx_executable *executable, qx_arena_block *scratch, qx_message *why);

#endif
