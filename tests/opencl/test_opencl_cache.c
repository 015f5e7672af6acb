/* The limit on the cache's folder. It needs no device. */
#include "opencl/cache.h"
#include "support/check.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LIMIT = 1 << 20, ENTRY_BYTES = 100000 };

static char folder[] = "/tmp/qexact-cache-XXXXXX";
static qx_cl_cache cache;

static void store(int number, size_t bytes)
{
    static const uint8_t data[2 * LIMIT];
    char key[16];
    snprintf(key, sizeof key, "%d", number);
    CHECK(qx_cl_cache_store(&cache, &qx_default_allocator, key, data, bytes));
}

static bool has(int number)
{
    char key[16];
    snprintf(key, sizeof key, "%d", number);
    uint8_t *data = NULL;
    size_t bytes = 0;
    CHECK(qx_cl_cache_load(&cache, &qx_default_allocator, key, &data, &bytes));
    bool found = data != NULL;
    qx_free(&qx_default_allocator, data);
    return found;
}

/* Makes every file an hour older, or deletes it. Gives the bytes that they had. */
static size_t age_files(bool delete)
{
    DIR *listing = opendir(folder);
    if (!listing)
        abort();
    size_t bytes = 0;
    for (const struct dirent *file; (file = readdir(listing));) {
        struct stat facts;
        if (fstatat(dirfd(listing), file->d_name, &facts, 0) != 0 || !S_ISREG(facts.st_mode))
            continue;
        struct timespec earlier = {.tv_sec = facts.st_mtime - 3600};
        utimensat(dirfd(listing), file->d_name, (struct timespec[]){earlier, earlier}, 0);
        bytes += (size_t)facts.st_size;
        if (delete)
            unlinkat(dirfd(listing), file->d_name, 0);
    }
    closedir(listing);
    return bytes;
}

static void the_entries_used_longest_ago_are_evicted(void)
{
    for (int number = 0; number < 30; number++) {
        store(number, ENTRY_BYTES);
        CHECK(age_files(false) <= LIMIT);
        CHECK(has(0));
    }
    for (int number = 1; number < 30; number++)
        CHECK_EQ(has(number), number > 20);
}

static void an_entry_above_the_limit_evicts_nothing(void)
{
    store(100, LIMIT + 1);
    CHECK(!has(100) && has(29));
}

static void other_files_are_never_deleted(void)
{
    static const char *const names[] = {"notes.txt", "0123456789abcdef.bin"};
    char paths[COUNT(names)][64];
    for (size_t i = 0; i < COUNT(names); i++) {
        snprintf(paths[i], sizeof paths[i], "%s/%s", folder, names[i]);
        FILE *file = fopen(paths[i], "w");
        CHECK(file && fputs("the user's own data", file) >= 0 && fclose(file) == 0);
    }
    for (int number = 200; number < 230; number++) {
        age_files(false);
        store(number, ENTRY_BYTES);
    }
    CHECK(!has(200));
    for (size_t i = 0; i < COUNT(names); i++)
        CHECK_EQ(access(paths[i], F_OK), 0);
}

int main(void)
{
    if (!mkdtemp(folder))
        return 2;
    setenv("QEXACT_CACHE_MIB", "1", 1);
    qx_cl_cache_init(&cache, folder);
    RUN(the_entries_used_longest_ago_are_evicted);
    RUN(an_entry_above_the_limit_evicts_nothing);
    RUN(other_files_are_never_deleted);
    age_files(true);
    rmdir(folder);
    return check_finish();
}
