#include "graph/file.h"

qx_file *qx_file_create(const qx_allocator *allocator)
{
    qx_file *file = qx_alloc_zeroed(allocator, 1, sizeof *file);
    if (file) {
        file->references = 1;
        file->allocator = allocator;
    }
    return file;
}

void qx_file_release(qx_file *file)
{
    if (!file || --file->references)
        return;
    qx_free(file->allocator, file->owned);
    qx_free(file->allocator, file);
}
