/* Making a context, which is where a back end is chosen. */
#include "base/context.h"

#include "base/machine.h"
#include "cpu/cpu.h"

size_t qx_backend_list(qx_backend_info *list, size_t capacity)
{
    return qx_cpu_list(list, list ? capacity : 0);
}

static void list_choices(qx_message *why)
{
    qx_backend_info list[16];
    size_t count = qx_min(qx_backend_list(list, QX_COUNT(list)), QX_COUNT(list));
    for (size_t i = 0; why && i < count; i++) {
        qx_message before = *why;
        qx_message_set(why, "%s%s%s", before.text, i ? ", " : "; this machine has ", list[i].name);
    }
}

qx_status qx_context_create(const qx_context_options *given, qx_context **made, qx_message *why)
{
    if (!made)
        return QX_FAIL(why, QX_INVALID, "context is NULL");
    *made = NULL;
    qx_context_options options;
    QX_TRY(QX_STRUCT_READ(qx_context_options, allocator_user, &options, given, why));
    if (!options.allocate != !options.release)
        return QX_FAIL(why, QX_INVALID, "allocate and release must be given together");
    if (options.threads > QX_MAX_THREADS)
        return QX_FAIL(why, QX_INVALID, "%zu threads is above the limit of %d", options.threads,
                       QX_MAX_THREADS);
    size_t threads = options.threads ? options.threads : qx_min(qx_cpu_count(), QX_MAX_THREADS);
    const char *name =
        options.backend && strcmp(options.backend, "auto") != 0 ? options.backend : NULL;
    qx_allocator allocator = qx_default_allocator;
    if (options.allocate)
        allocator = (qx_allocator){options.allocate, options.release, options.allocator_user};

    qx_context *context = qx_alloc_zeroed(&allocator, 1, sizeof *context);
    if (!context)
        return QX_FAIL_MEMORY(why);
    context->references = 1;
    context->allocator = allocator;
    pthread_mutex_init(&context->lock, NULL);
    qx_status status = qx_cpu_create(&context->allocator, name, threads, &context->backend, why);
    if (status == QX_OK)
        status = qx_cpu_create(&context->allocator, "portable", 1, &context->host, why);
    if (status != QX_OK) {
        if (status != QX_NO_MEMORY)
            list_choices(why);
        qx_context_destroy(context);
        return status;
    }
    *made = context;
    return QX_OK;
}

void qx_context_destroy(qx_context *context)
{
    if (!context || --context->references)
        return;
    if (context->backend)
        context->backend->destroy(context->backend);
    if (context->host)
        context->host->destroy(context->host);
    qx_context_free_errors(context);
    pthread_mutex_destroy(&context->lock);
    qx_allocator allocator = context->allocator;
    qx_free(&allocator, context);
}

const qx_backend_info *qx_context_backend(const qx_context *context)
{
    return context ? &context->backend->info : NULL;
}

size_t qx_context_threads(const qx_context *context)
{
    return context ? context->backend->threads : 0;
}
