/* Puts the bytes in place of an entry of the OpenCL program cache. If they are taken for one, they
 * must be just what storing its data writes. */
#include "opencl/cache.h"
#include "fuzz.h"

#include <glob.h>
#include <unistd.h>

#define KEY "a device and a program"

static qx_cl_cache cache;
static glob_t entry;

static void clean_up(void)
{
    unlink(entry.gl_pathv[0]);
    rmdir(cache.folder);
    globfree(&entry);
}

static void set_up(void)
{
    char path[sizeof cache.folder];
    snprintf(path, sizeof path, "%s/qexact-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    REQUIRE(mkdtemp(path));
    qx_cl_cache_init(&cache, path);
    REQUIRE(qx_cl_cache_store(&cache, &qx_default_allocator, KEY, (const uint8_t *)"", 0));
    strncat(path, "/*", sizeof path - strlen(path) - 1);
    REQUIRE(glob(path, 0, NULL, &entry) == 0 && entry.gl_pathc == 1 && atexit(clean_up) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    if (!entry.gl_pathc)
        set_up();
    const char *path = entry.gl_pathv[0];
    unlink(path);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0);

    uint8_t *found = NULL;
    size_t found_bytes = 0, stored_bytes = 0;
    REQUIRE(qx_cl_cache_load(&cache, &qx_default_allocator, KEY, &found, &found_bytes));
    if (!found)
        return 0;
    REQUIRE(qx_cl_cache_store(&cache, &qx_default_allocator, KEY, found, found_bytes));
    uint8_t *stored = read_file(path, &stored_bytes);
    REQUIRE(stored_bytes == bytes && !memcmp(stored, data, bytes));
    free(stored);
    qx_free(&qx_default_allocator, found);
    return 0;
}
