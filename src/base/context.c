/* The message of each thread's latest failure. */
#include "base/context.h"

#include <string.h>

struct qx_thread_error {
    struct qx_thread_error *next;
    pthread_t thread;
    char text[];
};

static struct qx_thread_error **find_own(qx_context *context)
{
    struct qx_thread_error **link = &context->errors;
    while (*link && !pthread_equal((*link)->thread, pthread_self()))
        link = &(*link)->next;
    return link;
}

void qx_context_keep_error(qx_context *context, qx_status status, const char *text)
{
    if (status == QX_OK || !context)
        return;
    size_t bytes = strlen(text) + 1;
    struct qx_thread_error *error = qx_alloc(&context->allocator, sizeof *error + bytes);
    if (error) {
        error->thread = pthread_self();
        memcpy(error->text, text, bytes);
    }

    pthread_mutex_lock(&context->lock);
    struct qx_thread_error **link = find_own(context), *previous = *link;
    if (previous)
        *link = previous->next;
    if (error) {
        error->next = context->errors;
        context->errors = error;
    } else {
        context->error_lost = true;
    }
    pthread_mutex_unlock(&context->lock);
    qx_free(&context->allocator, previous);
}

const char *qx_context_error(qx_context *context)
{
    if (!context)
        return "the context is NULL";
    pthread_mutex_lock(&context->lock);
    const struct qx_thread_error *error = *find_own(context);
    const char *text = error ? error->text : context->error_lost ? "out of memory" : "";
    pthread_mutex_unlock(&context->lock);
    return text;
}

void qx_context_free_errors(qx_context *context)
{
    while (context->errors) {
        struct qx_thread_error *error = context->errors;
        context->errors = error->next;
        qx_free(&context->allocator, error);
    }
}
