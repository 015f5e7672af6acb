/* The store holds, once, what plans make from a model's constants: packed weights, large folded
 * constants and tables, and copies on a device. A context has one, which any thread may use.
 *
 * An entry is found by its key: some bytes that say how it is made, and the entries that it is made
 * from, which are its sources. Keys are compared in full. For one dense layer with weights that the
 * file holds transposed:
 *
 *   [address in the file] <-- [the transposing copy] <-- [panels of 16 channels, in_zero -3]
 *                               contents: freed            contents: the packed weights
 *
 * An entry lives while it has references, and it holds one to each of its sources. So a key never
 * names an entry that has gone, even if another now has its address. An entry has contents only
 * while it is open, and they never change. So the middle entry above costs no memory once the last
 * is packed, yet the next plan finds the packed weights through it, and computes neither.
 *
 * Nothing is kept that nobody holds. What carries packed weights from one shape to the next is the
 * idle plan that a model keeps. */
#ifndef QX_PRIMITIVES_STORE_H
#define QX_PRIMITIVES_STORE_H

#include "base/error.h"
#include "base/memory.h"

typedef struct qx_weight_store qx_weight_store;
typedef struct qx_entry qx_entry;

/* NULL if there is no memory. */
qx_weight_store *qx_store_create(const qx_allocator *allocator);

/* Every entry must have been released. Takes NULL. */
void qx_store_destroy(qx_weight_store *store);

/* Keeps apart the keys of different users of the store. */
typedef enum {
    QX_ENTRY_ADDRESS, /* a graph's constant, which outlives every plan that can name it */
    QX_ENTRY_LITERAL, /* a constant that lowering wrote: the key is its bytes */
    QX_ENTRY_TABLE,   /* a table that lowering works out from the key */
    QX_ENTRY_FOLDED,  /* the result of steps that read only constants */
    QX_ENTRY_PACKED,  /* see pack.h; or a constant's plain copy on a device */
} qx_entry_kind;

/* In bytes. An entry costs a few hundred, so a smaller table stays in its own plan. */
#define QX_LEAST_SHARED_TABLE 1024

#define QX_KEY_PARTS 3

typedef struct {
    qx_entry_kind kind;
    qx_bytes parts[QX_KEY_PARTS]; /* any may be empty; a struct here must have no padding */
    qx_entry *const *sources;
    size_t source_count;
} qx_key;

/* Gives a reference to the entry with this key, which is added if there is none. NULL if there is
 * no memory. */
qx_entry *qx_store_find(qx_weight_store *store, const qx_key *key);

/* Takes NULL. */
void qx_entry_release(qx_entry *entry);

/* The entry's copy of the first part of its key, aligned to QX_ALIGNMENT. */
const void *qx_entry_key(const qx_entry *entry);

/* Memory of any kind, and how to free it. */
typedef struct {
    void *memory;
    void (*free)(void *owner, void *memory);
    void *owner;
} qx_contents;

/* Host memory from qx_alloc(). Its `memory` is NULL if there is none. */
qx_contents qx_host_contents(const qx_allocator *allocator, size_t bytes);

/* Leaves nothing to free if it fails. It must not open an entry. */
typedef qx_status qx_make_fn(void *argument, qx_contents *contents, qx_message *why);

/* Opens an entry and gives its memory. If it has no contents, `make` is called; other threads that
 * open this entry wait for that, and try for themselves if it fails. */
qx_status qx_entry_open(qx_entry *entry, qx_make_fn *make, void *argument, void **memory,
                        qx_message *why);

/* Opens an entry only if it has contents. Otherwise gives NULL. */
void *qx_entry_try_open(qx_entry *entry);

/* The last to close an entry frees its contents. */
void qx_entry_close(qx_entry *entry);

#endif
