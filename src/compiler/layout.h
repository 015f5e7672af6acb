/* Giving a program's buffers, and its steps' scratch, their places in the arena. */
#ifndef QX_COMPILER_LAYOUT_H
#define QX_COMPILER_LAYOUT_H

#include "compiler/arena.h"
#include "compiler/executable.h"

/* There is a block for each buffer, then one for each step's scratch, whose size the caller sets.
 * Fills in the buffers' places, the steps' scratch and the arena's size. */
qx_status qx_lay_out(qx_executable *executable, qx_arena_block *blocks, qx_message *why);

#endif
