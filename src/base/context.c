/* The message of each thread's latest failure. */
#include "base/context.h"

#include <string.h>

struct qx_thread_error {
    struct qx_thread_error *next;
    qx_thread_id thread;
    char text[];
};

static struct qx_thread_error **find_own(qx_context *context)
{
    qx_thread_id self = qx_this_thread();
    struct qx_thread_error **link = &context->errors;
    while (*link && !qx_same_thread((*link)->thread, self))
        link = &(*link)->next;
    return link;
}

/* The latest messages stay, since a thread may have handed its text to the one that joined it. */
static void drop_ended_threads(qx_context *context)
{
    enum { ALWAYS_KEPT = 64 };
    size_t seen = 0;
    for (struct qx_thread_error **link = &context->errors; *link;) {
        struct qx_thread_error *error = *link;
        if (++seen > ALWAYS_KEPT && qx_thread_has_ended(error->thread)) {
            *link = error->next;
            qx_free(&context->unlimited, error);
        } else {
            link = &error->next;
        }
    }
}

void qx_context_name_limit(const qx_context *context, qx_message *why)
{
    if (!why || !context->budget.reached)
        return;
    qx_message before = *why;
    qx_message_set(why, "%s (the memory limit is %zu bytes)", before.text, context->budget.limit);
}

void qx_context_keep_failure(qx_context *context, qx_status status, const char *text)
{
    if (status == QX_OK || !context)
        return;
    qx_message named;
    if (status == QX_NO_MEMORY && strlen(text) < sizeof named.text) {
        qx_message_set(&named, "%s", text);
        qx_context_name_limit(context, &named);
        text = named.text;
    }
    qx_context_keep_error(context, text);
}

void qx_context_keep_error(qx_context *context, const char *text)
{
    size_t bytes = strlen(text) + 1;
    struct qx_thread_error *error = qx_alloc(&context->unlimited, sizeof *error + bytes);
    if (error) {
        error->thread = qx_this_thread();
        memcpy(error->text, text, bytes);
    }

    qx_lock_take(&context->lock);
    struct qx_thread_error **link = find_own(context), *previous = *link;
    if (previous)
        *link = previous->next;
    else
        drop_ended_threads(context);
    if (error) {
        error->next = context->errors;
        context->errors = error;
    } else {
        context->error_lost = true;
    }
    qx_lock_release(&context->lock);
    qx_free(&context->unlimited, previous);
}

const char *qx_context_error(qx_context *context)
{
    if (!context)
        return "the context is NULL";
    qx_lock_take(&context->lock);
    const struct qx_thread_error *error = *find_own(context);
    const char *text = error ? error->text : context->error_lost ? "out of memory" : "";
    qx_lock_release(&context->lock);
    return text;
}

void qx_context_free_errors(qx_context *context)
{
    while (context->errors) {
        struct qx_thread_error *error = context->errors;
        context->errors = error->next;
        qx_free(&context->unlimited, error);
    }
}
