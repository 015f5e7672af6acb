/* Includes are expanded here because drivers differ in how they take headers from memory, and
 * because the cache's key must cover all the text. */
#include "opencl/source.h"

#include "base/hash.h"

#include <string.h>

typedef struct {
    bool *included; /* by source */
    char *text;     /* NULL while it is only measured */
    size_t length;
} expansion;

static size_t find(const char *name, size_t length)
{
    size_t i = 0;
    while (i < qx_cl_source_count && (strlen(qx_cl_sources[i].name) != length ||
                                      strncmp(qx_cl_sources[i].name, name, length) != 0))
        i++;
    return i;
}

static void append(expansion *out, const char *text, size_t length)
{
    if (out->text)
        memcpy(out->text + out->length, text, length);
    out->length += length;
}

static void include(expansion *out, size_t source)
{
    static const char directive[] = "#include \"";
    if (source == qx_cl_source_count || out->included[source])
        return;
    out->included[source] = true;
    for (const char *line = (const char *)qx_cl_sources[source].text; *line;) {
        size_t length = strcspn(line, "\n");
        if (!strncmp(line, directive, strlen(directive))) {
            const char *name = line + strlen(directive);
            include(out, find(name, strcspn(name, "\"\n")));
        } else {
            append(out, line, length);
        }
        append(out, "\n", 1);
        line += length + (line[length] != 0);
    }
}

static void expand(expansion *out, const char *prefix, const char *file)
{
    memset(out->included, 0, qx_cl_source_count * sizeof *out->included);
    out->length = 0;
    append(out, prefix, strlen(prefix));
    include(out, find(file, strlen(file)));
    append(out, "", 1);
}

char *qx_cl_expand(const qx_allocator *allocator, const char *prefix, const char *file)
{
    expansion out = {.included = qx_alloc_zeroed(allocator, qx_cl_source_count, sizeof(bool))};
    if (!out.included)
        return NULL;
    expand(&out, prefix, file);
    out.text = qx_alloc(allocator, out.length);
    if (out.text)
        expand(&out, prefix, file);
    qx_free(allocator, out.included);
    return out.text;
}

uint64_t qx_cl_hash_sources(void)
{
    uint64_t hash = QX_HASH_START;
    for (size_t i = 0; i < qx_cl_source_count; i++)
        hash = qx_hash(hash, qx_cl_sources[i].text, strlen((const char *)qx_cl_sources[i].text));
    return hash;
}
