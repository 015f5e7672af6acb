#include "base/error.h"

#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEXT(x) #x
#define VERSION_TEXT(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

const char *qx_version(void)
{
    return VERSION_TEXT(QX_VERSION_MAJOR, QX_VERSION_MINOR, QX_VERSION_PATCH);
}

const char *qx_status_name(qx_status status)
{
    static const char *const names[] = {
        [QX_OK] = "ok",
        [QX_INVALID] = "invalid",
        [QX_UNSUPPORTED] = "unsupported",
        [QX_NO_MEMORY] = "out of memory",
        [QX_IO] = "input or output error",
        [QX_DEVICE] = "device error",
        [QX_CANCELLED] = "cancelled",
    };
    return (size_t)status < QX_COUNT(names) ? names[status] : "unknown status";
}

void qx_message_set(qx_message *why, const char *format, ...)
{
    if (!why)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why->text, sizeof why->text, format, arguments);
    va_end(arguments);
}

void qx_message_locate(qx_message *why, const char *format, ...)
{
    if (!why)
        return;
    char place[160];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);
    qx_message cause = *why;
    qx_message_set(why, "%s: %s", place, cause.text);
}

qx_shape_string qx_shape_text(const qx_shape *shape)
{
    qx_shape_string out = {"["};
    size_t length = 1;
    for (size_t i = 0; i < qx_min(shape->rank, QX_MAX_RANK); i++)
        length += (size_t)snprintf(out.text + length, sizeof out.text - length, "%s%zu",
                                   i ? ", " : "", shape->dims[i]);
    out.text[length] = ']';
    return out;
}

qx_status qx_struct_read(void *ours, size_t size, size_t first_size, const void *theirs,
                         const char *name, qx_message *why)
{
    enum { LARGEST = 1 << 16 }; /* anything above is an uninitialised field, not a later release */
    memset(ours, 0, size);
    if (theirs) {
        size_t their_size = *(const size_t *)theirs;
        if (their_size < first_size || their_size > LARGEST)
            return QX_FAIL(why, QX_INVALID, "struct_size is %zu; set it to sizeof(%s)", their_size,
                           name);
        for (size_t i = size; i < their_size; i++)
            if (((const unsigned char *)theirs)[i])
                return QX_FAIL(why, QX_UNSUPPORTED, "this %s sets a field that Qexact %s lacks",
                               name, qx_version());
        memcpy(ours, theirs, qx_min(size, their_size));
    }
    *(size_t *)ours = size;
    return QX_OK;
}

qx_status qx_expect_flags(uint64_t flags, uint64_t known, qx_message *why)
{
    if (flags & ~known)
        return QX_FAIL(why, QX_UNSUPPORTED, "flags %#llx has a bit that Qexact %s lacks",
                       (unsigned long long)flags, qx_version());
    return QX_OK;
}

#ifdef QX_CHECKED
_Noreturn void qx_assertion_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: Qexact's assertion failed: %s\n", file, line, condition);
    abort();
}
#endif
