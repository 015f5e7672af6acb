#include "primitives/pack.h"

#include "primitives/backend.h"

/* Less than this is packed in about the time that it takes to wake other threads. */
enum { LEAST_SHARED_BYTES = 256 << 10 };

struct qx_pack_list {
    qx_pack_list *next;
    qx_entry *entry;      /* open; or NULL without a store, when the contents are ... */
    qx_contents contents; /* ... these */
};

typedef struct {
    qx_backend *backend;
    const qx_packing *packing;
    qx_pack_job job;
    const uint8_t *buffer; /* for qx_upload(), whose packing has no function: the operand's */
} packer;

static void free_on_device(void *owner, void *memory)
{
    qx_backend *backend = owner;
    backend->device->free(backend, memory);
}

static qx_status copy_to_device(qx_backend *backend, const void *data, size_t bytes,
                                qx_contents *contents, qx_message *why)
{
    *contents = (qx_contents){.free = free_on_device, .owner = backend};
    return backend->device->upload(backend, data, bytes, &contents->memory, why);
}

static void pack_parts(const void *argument, size_t first, size_t end, size_t thread)
{
    const packer *self = argument;
    qx_pack_job job = self->job;
    job.scratch += thread * qx_round_up(self->packing->scratch_bytes, QX_ALIGNMENT);
    self->packing->pack(&job, first, end);
}

static qx_status pack_on_host(packer *self, uint8_t *out, qx_message *why)
{
    const qx_backend *backend = self->backend;
    const qx_packing *packing = self->packing;
    qx_pool *pool = qx_on_device(backend) ? backend->device->copiers : backend->pool;
    size_t parts = qx_max(1, packing->parts);
    size_t threads = pool && packing->bytes >= LEAST_SHARED_BYTES ? qx_pool_threads(pool) : 1;
    size_t scratch_bytes = qx_round_up(packing->scratch_bytes, QX_ALIGNMENT);
    self->job.out = qx_on_device(backend) ? memset(out, 0, packing->bytes) : out;
    self->job.scratch = qx_alloc(backend->allocator, qx_size_mul(threads, scratch_bytes));
    if (!self->job.scratch)
        return QX_FAIL_MEMORY(why);
    if (threads > 1)
        qx_pool_run(pool, pack_parts, self, parts);
    else
        pack_parts(self, 0, parts, 0);
    qx_free(backend->allocator, self->job.scratch);
    return QX_OK;
}

static qx_status make(void *argument, qx_contents *contents, qx_message *why)
{
    packer *self = argument;
    qx_backend *backend = self->backend;
    size_t bytes = self->packing->bytes;
    if (!self->packing->pack)
        return copy_to_device(backend, self->buffer, bytes, contents, why);
    qx_contents host = qx_host_contents(backend->allocator, bytes);
    qx_status status = host.memory ? pack_on_host(self, host.memory, why) : QX_FAIL_MEMORY(why);
    if (status == QX_OK && !qx_on_device(backend)) {
        *contents = host;
        return QX_OK;
    }
    if (status == QX_OK)
        status = copy_to_device(backend, host.memory, bytes, contents, why);
    qx_free(backend->allocator, host.memory);
    return status;
}

static bool reads(const qx_packing *packing, const qx_constants *constants, size_t operand)
{
    return packing->operands >> operand & 1 && qx_is_constant(constants, operand);
}

static qx_status gather_constants(packer *self, qx_constants *constants, qx_message *why)
{
    for (size_t k = 0; k < QX_MAX_OPERANDS; k++) {
        if (!reads(self->packing, constants, k))
            continue;
        if (!constants->data[k])
            QX_TRY(constants->compute(constants, k, why));
        self->job.constants[k] = constants->data[k];
        self->buffer = (const uint8_t *)constants->data[k] - constants->offsets[k];
    }
    return QX_OK;
}

static qx_entry *find_entry(const qx_constants *constants, const qx_packing *packing)
{
    struct {
        qx_pack_fn *pack;
        const void *table;                      /* if its address stands for it */
        size_t bytes, offsets[QX_MAX_OPERANDS]; /* SIZE_MAX for an operand that is not read */
    } head = {.pack = packing->pack, .bytes = packing->bytes};
    qx_entry *sources[QX_MAX_OPERANDS];
    qx_key key = {.kind = QX_ENTRY_PACKED,
                  .parts = {{&head, sizeof head}, packing->format, packing->table},
                  .sources = sources};
    if (packing->table.data == constants->multipliers &&
        packing->table.bytes >= QX_LEAST_SHARED_TABLE) {
        head.table = packing->table.data; /* every holder of the entry holds that memory too */
        key.parts[2] = (qx_bytes){&packing->table.bytes, sizeof packing->table.bytes};
    }
    for (size_t k = 0; k < QX_MAX_OPERANDS; k++) {
        head.offsets[k] = SIZE_MAX;
        if (reads(packing, constants, k)) {
            if (packing->pack) /* a plain copy serves any operand, at any offset */
                head.offsets[k] = constants->offsets[k];
            sources[key.source_count++] = constants->entries[k];
        }
    }
    return qx_store_find(constants->store, &key);
}

static qx_status open_shared(packer *self, qx_constants *constants, qx_pack_list *item,
                             qx_message *why)
{
    item->entry = find_entry(constants, self->packing);
    if (!item->entry)
        return QX_FAIL_MEMORY(why);
    item->contents.memory = qx_entry_try_open(item->entry);
    if (item->contents.memory)
        return QX_OK;
    QX_TRY(gather_constants(self, constants, why));
    return qx_entry_open(item->entry, make, self, &item->contents.memory, why);
}

static qx_status make_unshared(packer *self, qx_constants *constants, qx_pack_list *item,
                               qx_message *why)
{
    QX_TRY(gather_constants(self, constants, why));
    return make(self, &item->contents, why);
}

qx_status qx_pack(qx_backend *backend, qx_constants *constants, const qx_packing *packing,
                  qx_pack_list **held, const void **packed, qx_message *why)
{
    qx_pack_list *item = qx_alloc_zeroed(backend->allocator, 1, sizeof *item);
    if (!item)
        return QX_FAIL_MEMORY(why);
    packer self = {.backend = backend,
                   .packing = packing,
                   .job = {.format = packing->format.data, .table = packing->table.data}};
    qx_status status = constants->store ? open_shared(&self, constants, item, why)
                                        : make_unshared(&self, constants, item, why);
    if (status != QX_OK) {
        qx_entry_release(item->entry);
        qx_free(backend->allocator, item);
        return status;
    }
    item->next = *held;
    *held = item;
    *packed = item->contents.memory;
    if (!packing->in_place)
        constants->packed |= packing->operands;
    return QX_OK;
}

qx_status qx_upload(qx_backend *backend, qx_constants *constants, size_t operand, size_t bytes,
                    qx_pack_list **held, void **memory, qx_message *why)
{
    qx_packing plain = {.operands = 1u << operand, .bytes = bytes, .in_place = true};
    const void *copy = NULL;
    QX_TRY(qx_pack(backend, constants, &plain, held, &copy, why));
    *memory = (void *)copy;
    return QX_OK;
}

void qx_pack_list_release(const qx_backend *backend, qx_pack_list *held)
{
    while (held) {
        qx_pack_list *item = held;
        held = item->next;
        if (item->entry) {
            qx_entry_close(item->entry);
            qx_entry_release(item->entry);
        } else {
            item->contents.free(item->contents.owner, item->contents.memory);
        }
        qx_free(backend->allocator, item);
    }
}
