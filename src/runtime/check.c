/* qx_backend_check(): the known answers on every back end, as a report. */
#include "base/context.h"
#include "base/float_mode.h"
#include "base/hash.h"
#include "base/report.h"
#include "cpu/cpu.h"
#include "opencl/opencl.h"
#include "primitives/known_answers.h"

/* After a wrong checksum, the portable kernels show which bytes differ. */
static qx_status check_case(qx_context *context, const qx_known_case *known, qx_trial *trial,
                            qx_message *why)
{
    uint8_t *expected = NULL, *output = NULL;
    QX_TRY(qx_known_trial(known, &context->allocator, trial, why));
    QX_TRY(qx_trial_compute(trial, context->backend, &output, why));
    if (qx_hash(QX_HASH_START, output, trial->bytes[QX_OPERAND_OUTPUT]) == known->checksum)
        return QX_OK;
    QX_TRY(qx_known_answer(known, trial, context->host, &expected, why));
    qx_trial_agrees(trial, output, expected, why);
    return QX_UNSUPPORTED;
}

static void check_cpu(qx_context *context, qx_reporter *report)
{
    size_t right = 0;
    for (const qx_known_case *known = qx_known_cases; known->name; known++) {
        qx_trial trial;
        qx_message why = {""};
        if (check_case(context, known, &trial, &why) == QX_OK)
            right++;
        else
            qx_report_failure(report, "%s: %s", known->name, why.text);
        qx_trial_free(&trial);
    }
    qx_report_line(report, "  ok    %zu cases", right);
}

static void check_context(qx_context *context, qx_reporter *report)
{
    qx_message why = {""};
    qx_report_line(report, "%s: %s", context->backend->info.name, context->backend->info.device);
    if (!qx_on_device(context->backend))
        check_cpu(context, report);
    else if (qx_cl_report(context->backend, report, &why) != QX_OK)
        qx_report_failure(report, "%s", why.text);
}

/* Fails if the back end cannot be opened. */
static qx_status check_backend(const qx_context_options *options, qx_reporter *report,
                               qx_message *why)
{
    qx_context *context = NULL;
    QX_TRY(qx_context_create(options, &context, why));
    QX_IN_DEFAULT_FLOAT_MODE(check_context(context, report));
    qx_context_destroy(context);
    return QX_OK;
}

static qx_status check_every_backend(qx_context_options options, qx_reporter *report,
                                     qx_message *why)
{
    qx_backend_info levels[16];
    size_t count = qx_min(qx_cpu_list(levels, QX_COUNT(levels)), QX_COUNT(levels));
    qx_context_options cpu = options;
    cpu.device = cpu.opencl_library = NULL;
    for (size_t i = 0; i < count; i++) {
        cpu.backend = levels[i].name;
        QX_TRY(check_backend(&cpu, report, why));
    }

    /* A machine with no OpenCL has nothing more to check, unless the caller expects a device. */
    options.backend = "opencl";
    qx_message cause = {""};
    qx_status status = check_backend(&options, report, &cause);
    if (status == QX_UNSUPPORTED && !options.device && !options.opencl_library) {
        qx_report_line(report, "opencl: not checked: %s", cause.text);
    } else if (status != QX_OK) {
        qx_report_line(report, "opencl:");
        qx_report_failure(report, "%s", cause.text);
    }
    return QX_OK;
}

qx_status qx_backend_check(const qx_context_options *options,
                           void (*write_line)(void *user, const char *line), void *user,
                           qx_message *why)
{
    qx_context_options chosen;
    QX_TRY(QX_STRUCT_READ(qx_context_options, flags, &chosen, options, why));
    chosen.struct_size = sizeof chosen;
    qx_reporter report = {.write = write_line, .user = user};
    qx_report_line(&report, "qexact %s, %zu-bit, known answers", qx_version(), 8 * sizeof(void *));
    QX_TRY(chosen.backend ? check_backend(&chosen, &report, why)
                          : check_every_backend(chosen, &report, why));
    if (!report.failures) {
        qx_report_line(&report, "All checks passed.");
        return QX_OK;
    }
    qx_report_line(&report, "%zu %s failed.", report.failures,
                   report.failures == 1 ? "check" : "checks");
    return QX_FAIL(why, QX_DEVICE, "a check failed: %s", report.first_failure.text);
}
