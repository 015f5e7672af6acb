/* Checking the ladder's entries against the known answers, and remembering the verdicts. */
#include "opencl/ladder.h"

#include "opencl/device.h"

#include <inttypes.h>
#include <stdio.h>

/* One entry's way through the cases. */
typedef struct {
    qx_cl *cl;
    const qx_cl_entry *entry;
    bool thorough;        /* it gets every case, and every tile for those of a first use */
    qx_cl_wishes *wishes; /* if not NULL, nothing is run */

    size_t runs;          /* that gave the right answer */
    uint64_t cases_right; /* a bit for each of qx_known_cases */
    bool wrong, rejected, unfit;
    qx_message reason; /* for the first of those three that is set */
} exam;

/* One case of an exam. */
typedef struct {
    const qx_known_case *known;
    qx_trial trial;
    qx_cl_trial on_device;
    uint8_t *expected; /* NULL until a candidate takes the case */
} question;

static qx_status run_and_compare(exam *e, question *q, const qx_cl_attempt *attempt,
                                 qx_message *why)
{
    if (!q->expected)
        QX_TRY(qx_known_answer(q->known, &q->trial, e->cl->reference, &q->expected, why));
    QX_TRY(qx_cl_run_trial(e->cl, &q->on_device, attempt->prepared, NULL, why));
    if (qx_trial_agrees(&q->trial, q->on_device.output, q->expected, &e->reason)) {
        e->runs++;
        e->cases_right |= (uint64_t)1 << (q->known - qx_known_cases);
    } else {
        e->wrong = true;
        qx_message_locate(&e->reason, "case %s, tile %zu", q->known->name,
                          attempt->choice.candidate);
    }
    return QX_OK;
}

static qx_status judge(exam *e, question *q, const qx_cl_attempt *attempt, qx_message *why)
{
    qx_status status = QX_OK;
    switch (attempt->outcome) {
    case QX_CL_DECLINED:
        break;
    case QX_CL_TAKEN:
        if (attempt->prepared) {
            status = run_and_compare(e, q, attempt, why);
            qx_cl_release(&e->cl->backend, attempt->prepared);
        }
        break;
    case QX_CL_UNFIT:
        if (!e->rejected)
            e->reason = *why;
        e->unfit = true;
        break;
    case QX_CL_REJECTED:
        e->reason = *why;
        e->rejected = true;
        break;
    case QX_CL_FAILED:
        status = QX_DEVICE;
        break;
    }
    return status;
}

static qx_status ask(exam *e, question *q, qx_message *why)
{
    bool every_tile = e->thorough && q->known->before_first_use;
    qx_cl_choice choice = qx_cl_choice_of(e->entry, true);
    for (size_t count = 1; choice.candidate < count && !e->wrong; choice.candidate++) {
        qx_constants constants = qx_trial_constants(&q->trial);
        qx_cl_attempt attempt = {.primitive = &q->trial.primitive,
                                 .constants = &constants,
                                 .choice = choice,
                                 .wishes = e->wishes};
        QX_TRY(qx_cl_try(e->cl, &attempt, why));
        QX_TRY(judge(e, q, &attempt, why));
        if (attempt.outcome == QX_CL_TAKEN && !every_tile)
            break;
        count = attempt.candidate_count;
    }
    return QX_OK;
}

/* Fails if the exam could not be finished, which says nothing of the kernels. */
static qx_status sit(exam *e, qx_message *why)
{
    qx_message cause = {""};
    qx_status status = QX_OK;
    for (const qx_known_case *known = qx_known_cases; known->name && !e->wrong; known++) {
        if (known->kind != e->entry->method->kind || !(e->thorough || known->before_first_use))
            continue;
        question q = {.known = known, .on_device = {.trial = &q.trial}};
        status = qx_known_trial(known, e->cl->allocator, &q.trial, &cause);
        if (status == QX_OK)
            status = ask(e, &q, &cause);
        qx_cl_free_trial(e->cl, &q.on_device);
        qx_trial_free(&q.trial);
        if (status != QX_OK)
            return QX_FAIL(why, status, "%s", cause.text);
        if (e->rejected && !e->runs) /* no tile builds, and each further failure takes as long */
            break;
    }
    return QX_OK;
}

/* A tile that does not build or fit is passed over for a real step too, so others may still pass.
 */
static qx_cl_verdict verdict_of(const exam *e)
{
    if (e->wrong)
        return QX_CL_WRONG;
    if (e->runs)
        return QX_CL_EXACT;
    return e->rejected ? QX_CL_DOES_NOT_BUILD : QX_CL_UNCHECKED;
}

qx_status qx_cl_wish_known_answers(qx_cl *cl, const qx_cl_entry *entry, bool thorough,
                                   qx_cl_wishes *wishes, qx_message *why)
{
    return sit(&(exam){.cl = cl, .entry = entry, .thorough = thorough, .wishes = wishes}, why);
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
static qx_status keep_verdict(qx_cl *cl, qx_cl_entry *entry, const exam *e, qx_message *why)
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
        exam e = {.cl = cl, .entry = entry, .reason = {"it takes none of the known cases"}};
        QX_TRY(sit(&e, why));
        QX_TRY(keep_verdict(cl, entry, &e, why));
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

/* The full check */

static qx_status build_for_report(qx_cl *cl, qx_message *why)
{
    qx_cl_wishes wishes = {0};
    qx_status status = QX_OK;
    for (size_t i = 0; i < cl->ladder_length && status == QX_OK; i++)
        if (qx_cl_offers(cl, &cl->ladder[i], cl->ladder[i].method->kind))
            status = qx_cl_wish_known_answers(cl, &cl->ladder[i], true, &wishes, why);
    if (status == QX_OK)
        status = qx_cl_build_wishes(cl, &wishes, why);
    qx_free(cl->allocator, wishes.recipes);
    return status;
}

/* Adds the cases that the entry can be trusted with to *covered. */
static qx_status report_entry(qx_cl *cl, qx_cl_entry *entry, qx_reporter *report, uint64_t *covered,
                              qx_message *why)
{
    exam e = {.cl = cl, .entry = entry, .thorough = true};
    qx_message cause = {""};
    qx_status status = sit(&e, &cause);
    if (status != QX_OK) {
        qx_report_failure(report, "%s could not be checked: %s", entry->name, cause.text);
        return QX_OK;
    }
    if (e.wrong)
        qx_report_failure(report, "%s gives a wrong answer, and is not used: %s", entry->name,
                          e.reason.text);
    else if (e.rejected)
        qx_report_failure(report, "%s does not build: %s", entry->name, e.reason.text);
    else if (e.runs)
        qx_report_line(report, "  ok    %s: %zu %s", entry->name, e.runs,
                       e.runs == 1 ? "run" : "runs");
    else if (e.unfit)
        qx_report_line(report, "  -     %s does not fit: %s", entry->name, e.reason.text);
    else
        qx_report_line(report, "  -     %s is not for this device", entry->name);
    if (!e.wrong)
        *covered |= e.cases_right;
    return keep_verdict(cl, entry, &e, why);
}

qx_status qx_cl_report(qx_backend *backend, qx_reporter *report, qx_message *why)
{
    qx_cl *cl = (qx_cl *)backend;
    qx_cl_report_device(&cl->api, cl->device, &cl->facts, report);
    if (cl->builds_in_parallel)
        QX_TRY(build_for_report(cl, why));
    uint64_t covered = 0;
    for (size_t i = 0; i < cl->ladder_length; i++)
        if (qx_cl_offers(cl, &cl->ladder[i], cl->ladder[i].method->kind))
            QX_TRY(report_entry(cl, &cl->ladder[i], report, &covered, why));
    for (const qx_known_case *known = qx_known_cases; known->name; known++)
        if (!(covered >> (known - qx_known_cases) & 1))
            qx_report_failure(report,
                              "no kernel computes %s exactly, so a model that needs it is refused",
                              known->name);
    return QX_OK;
}
