/* Computing, while a graph is lowered, what depends only on constants. */
#ifndef QX_COMPILER_PASSES_FOLD_H
#define QX_COMPILER_PASSES_FOLD_H

#include "primitives/program.h"

/* Of the steps from `first_step` on, drops those that compute an arena buffer from
 * constants alone, and makes that buffer a constant, as far as the fold_allowance goes. A small one
 * is computed at once, and a large one is deferred (primitives/constants.h). */
qx_status qx_fold(qx_program *program, size_t first_step, qx_message *why);

#endif
