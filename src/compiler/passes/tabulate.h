/* Turning elementwise functions of one 8-bit tensor into tables. */
#ifndef QX_COMPILER_PASSES_TABULATE_H
#define QX_COMPILER_PASSES_TABULATE_H

#include "ops/op.h"
#include "primitives/backend.h"

/* For a node that has just been lowered and folded. If it is elementwise, and each input is a
 * scalar constant or a function of the same 8-bit tensor, it is lowered again on all 256 values of
 * that tensor. An output of one byte then comes from one lookup, however long the chain and
 * whatever types it passes through. The steps that this replaces are pruned, unless something reads
 * them. Fails only through the program's `failed`. */
void qx_tabulate(const qx_node *node);

#endif
