/* Whether an entry of the ladder is exact on this device, and keeping that in the cache. */
#include "opencl/ladder.h"

#include <inttypes.h>
#include <stdio.h>

/* A tile that does not build or fit is passed over for a real step too, so others may still pass.
 */
static qx_cl_verdict verdict_of(const qx_cl_exam *e)
{
    if (e->wrong)
        return QX_CL_WRONG;
    if (e->runs)
        return QX_CL_EXACT;
    return e->rejected ? QX_CL_DOES_NOT_BUILD : QX_CL_UNCHECKED;
}

/* In the cache, a verdict is one byte and then the reason's text. */

typedef struct {
    char text[128];
} verdict_key;

static verdict_key key_of(const qx_cl *cl, const qx_cl_entry *entry)
{
    verdict_key key;
    snprintf(key.text, sizeof key.text, "verdict %016" PRIx64 " %s", cl->fingerprint, entry->name);
    return key;
}

static qx_status load_verdict(qx_cl *cl, qx_cl_entry *entry, qx_message *why)
{
    uint8_t *data = NULL;
    size_t bytes = 0;
    if (entry->verdict == QX_CL_UNCHECKED &&
        !qx_cl_cache_load(&cl->cache, cl->allocator, key_of(cl, entry).text, &data, &bytes))
        return QX_FAIL_MEMORY(why);
    if (data && bytes && data[0] <= QX_CL_DOES_NOT_BUILD) {
        qx_message_set(&entry->reason, "%.*s", (int)bytes - 1, (const char *)data + 1);
        entry->verdict = data[0];
    }
    qx_free(cl->allocator, data);
    return QX_OK;
}

/* A compiler may also fail for want of memory or of disk. On the plain rung, keeping that verdict
 * could refuse a good device for ever. */
qx_status qx_cl_keep_verdict(qx_cl *cl, qx_cl_entry *entry, const qx_cl_exam *e, qx_message *why)
{
    qx_cl_verdict verdict = verdict_of(e);
    entry->reason = verdict == QX_CL_EXACT ? (qx_message){""} : e->reason;
    entry->verdict = verdict;
    if (verdict == QX_CL_UNCHECKED ||
        (verdict == QX_CL_DOES_NOT_BUILD && entry->method->rung == QX_CL_PLAIN))
        return QX_OK;
    uint8_t data[1 + sizeof entry->reason.text] = {(uint8_t)verdict};
    size_t length = strlen(entry->reason.text);
    memcpy(data + 1, entry->reason.text, length);
    qx_lock_take(&cl->lock);
    bool had_memory =
        qx_cl_cache_store(&cl->cache, cl->allocator, key_of(cl, entry).text, data, 1 + length);
    qx_lock_release(&cl->lock);
    return had_memory ? QX_OK : QX_FAIL_MEMORY(why);
}

qx_status qx_cl_recall_verdict(qx_cl *cl, qx_cl_entry *entry, qx_message *why)
{
    qx_lock_take(&cl->verdict_lock);
    qx_status status = load_verdict(cl, entry, why);
    qx_lock_release(&cl->verdict_lock);
    return status;
}

static qx_status require_exact(qx_cl *cl, qx_cl_entry *entry, qx_message *why)
{
    QX_TRY(load_verdict(cl, entry, why));
    if (entry->verdict == QX_CL_UNCHECKED) {
        qx_cl_exam e = {.cl = cl, .entry = entry, .reason = {"it takes none of the known cases"}};
        QX_TRY(qx_cl_run_exam(&e, why));
        QX_TRY(qx_cl_keep_verdict(cl, entry, &e, why));
    }
    qx_cl_verdict verdict = entry->verdict;
    switch (verdict) {
    case QX_CL_EXACT:
        break;
    case QX_CL_UNCHECKED:
        return QX_FAIL(why, QX_UNSUPPORTED, "%s cannot run on this device: %s", entry->name,
                       entry->reason.text);
    case QX_CL_WRONG:
        return QX_FAIL(why, QX_UNSUPPORTED,
                       "this device cannot be exact: %s gave a wrong answer (%s); "
                       "`qexact backends --check` tests it again",
                       entry->method->name, entry->reason.text);
    case QX_CL_DOES_NOT_BUILD:
        return QX_FAIL(why, QX_DEVICE, "%s", entry->reason.text);
    }
    return QX_OK;
}

qx_status qx_cl_require_exact(qx_cl *cl, qx_cl_entry *entry, qx_message *why)
{
    qx_lock_take(&cl->verdict_lock);
    qx_status status = require_exact(cl, entry, why);
    qx_lock_release(&cl->verdict_lock);
    return status;
}
