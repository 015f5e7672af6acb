/* A device's part of qx_backend_check(). */
#include "opencl/device.h"
#include "opencl/ladder.h"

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
    qx_cl_exam e = {.cl = cl, .entry = entry, .thorough = true};
    qx_message cause = {""};
    qx_status status = qx_cl_run_exam(&e, &cause);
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
    return qx_cl_keep_verdict(cl, entry, &e, why);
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
