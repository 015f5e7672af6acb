/* Qexact: integer-quantized neural networks, with the reference's exact bytes on every back end.
 *
 * Conventions that hold in every header:
 *
 * - A call that can fail returns a qx_status. The cause, in words, is at qx_context_error(), or in
 *   the qx_message that the call takes when it has no context. A handle that it was to make is
 *   then NULL.
 * - A struct that starts with `struct_size` may gain fields. Set that field to the struct's sizeof
 *   and leave the rest zero unless you need them: zero always selects the default.
 * - Handles keep alive what they were made from, so they can be destroyed in any order. Destroying
 *   NULL does nothing.
 * - Buffers need no alignment and no padding: exactly the bytes of a tensor are read or written.
 * - Where a run allocates nothing, a device's driver still may.
 * - The library never prints, aborts or exits, and has no variables outside its handles. Two things
 *   that it does affect the whole process: on a CPU with AMX it asks Linux for permission to use
 *   that (docs/x86.md), and for OpenCL it loads the drivers.
 * - Results do not depend on the caller's rounding mode, flush-to-zero flags or floating-point
 *   traps, which every call leaves as they were. It may raise exception flags.
 * - A model that is past a limit of docs/limits.md fails with QX_UNSUPPORTED, naming the limit.
 *
 * Threads:
 *
 * - Any number of threads may use one context, one model, or one graph that is not being changed.
 * - One thread at a time may use a session or an operator, or change a graph; it need not be the
 *   same thread each time. Different sessions and operators may run at once, of one model too.
 * - No call on a handle may overlap or follow its destruction. The handles made from it go on.
 * - A context's workers serve one step of one run at a time. A run that finds them busy does that
 *   step on its own thread, with the same result.
 * - An allocator that is given to a context is called from all the threads that use it.
 * - After fork(), the child must make its own context, and leave the parent's handles alone,
 *   except to read a CPU session's variables.
 * - In a library built without threads, one thread at a time may use a context and its handles. */
#ifndef QEXACT_QEXACT_H
#define QEXACT_QEXACT_H

#include "qexact/context.h"
#include "qexact/fixedpoint.h"
#include "qexact/gemm.h"
#include "qexact/graph.h"
#include "qexact/inputs.h"
#include "qexact/layers.h"
#include "qexact/lstm.h"
#include "qexact/matmul.h"
#include "qexact/model.h"
#include "qexact/notes.h"
#include "qexact/op.h"
#include "qexact/opencl.h"
#include "qexact/session.h"
#include "qexact/status.h"
#include "qexact/tensor.h"

#endif
