/* Running one entry of the ladder on the known answers. */
#include "opencl/ladder.h"

/* One case of an exam. */
typedef struct {
    const qx_known_case *known;
    qx_trial trial;
    qx_cl_trial on_device;
    uint8_t *expected; /* NULL until a candidate takes the case */
} question;

static qx_status run_and_compare(qx_cl_exam *e, question *q, const qx_cl_attempt *attempt,
                                 qx_message *why)
{
    if (!q->expected)
        QX_TRY(qx_known_answer(q->known, &q->trial, e->cl->reference, &q->expected, why));
    QX_TRY(qx_cl_run_trial(e->cl, &q->on_device, attempt->planned, NULL, why));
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

static qx_status judge(qx_cl_exam *e, question *q, const qx_cl_attempt *attempt, qx_message *why)
{
    qx_status status = QX_OK;
    switch (attempt->outcome) {
    case QX_CL_DECLINED:
        break;
    case QX_CL_TAKEN:
        if (attempt->planned) {
            status = run_and_compare(e, q, attempt, why);
            qx_cl_release(&e->cl->backend, attempt->planned);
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

static qx_status ask(qx_cl_exam *e, question *q, qx_message *why)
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

qx_status qx_cl_run_exam(qx_cl_exam *e, qx_message *why)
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

qx_status qx_cl_wish_known_answers(qx_cl *cl, const qx_cl_entry *entry, bool thorough,
                                   qx_cl_wishes *wishes, qx_message *why)
{
    return qx_cl_run_exam(
        &(qx_cl_exam){.cl = cl, .entry = entry, .thorough = thorough, .wishes = wishes}, why);
}
