/* An entry is a header, the whole key, and the data, in a file named by the key's hash. Drivers
 * crash on damaged binaries, so the data has a checksum. That also covers a file cut short by a
 * power failure, which saves an fsync. */
#include "opencl/cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "qexact1"
#define LARGEST_ENTRY (1 << 28)

typedef struct {
    char magic[8];
    uint64_t key_bytes, data_bytes, checksum;
} header;

typedef struct {
    char text[sizeof(qx_cl_cache) + 32];
} path;

/* FNV-1a. */
static uint64_t hash(const void *data, size_t bytes)
{
    uint64_t sum = 0xcbf29ce484222325u;
    for (size_t i = 0; i < bytes; i++)
        sum = (sum ^ ((const uint8_t *)data)[i]) * 0x100000001b3u;
    return sum;
}

static header header_of(const char *key, const uint8_t *data, size_t bytes)
{
    return (header){MAGIC, strlen(key), bytes, hash(data, bytes)};
}

static path path_of(const qx_cl_cache *cache, const char *key, const char *suffix)
{
    path name;
    snprintf(name.text, sizeof name.text, "%s/%016" PRIx64 ".%s", cache->folder,
             hash(key, strlen(key)), suffix);
    return name;
}

/* Entries are code, so a set-user-ID program must not take their place from its environment. */
static const char *variable(const char *name)
{
    return getuid() == geteuid() && getgid() == getegid() ? getenv(name) : NULL;
}

void qx_cl_cache_init(qx_cl_cache *cache, const char *folder)
{
    const char *below = "", *xdg = variable("XDG_CACHE_HOME"), *home = variable("HOME");
    if (!folder)
        folder = variable("QEXACT_CACHE_DIR");
    if (!folder && xdg && *xdg == '/') {
        folder = xdg;
        below = "/qexact";
    } else if (!folder && home && *home == '/') {
        folder = home;
        below = "/.cache/qexact";
    }
    if (!folder || (size_t)snprintf(cache->folder, sizeof cache->folder, "%s%s", folder, below) >=
                       sizeof cache->folder)
        cache->folder[0] = 0;
}

static bool read_all(int file, void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t count = read(file, (char *)data + done, bytes - done);
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

static bool write_all(int file, const void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t count = write(file, (const char *)data + done, bytes - done);
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

/* The size is checked against the file's, so that a damaged one is never allocated. */
static bool read_header(int file, const char *key, header *found)
{
    struct stat facts;
    return fstat(file, &facts) == 0 && read_all(file, found, sizeof *found) &&
           found->data_bytes <= LARGEST_ENTRY &&
           (uint64_t)facts.st_size == sizeof *found + strlen(key) + found->data_bytes;
}

/* `data` has room for the key too. */
static bool read_data(int file, const char *key, const header *found, uint8_t *data)
{
    size_t bytes = (size_t)found->data_bytes;
    if (!read_all(file, data, strlen(key)) || memcmp(data, key, strlen(key)) != 0 ||
        !read_all(file, data, bytes))
        return false;
    header expected = header_of(key, data, bytes);
    return !memcmp(found, &expected, sizeof expected);
}

bool qx_cl_cache_load(const qx_cl_cache *cache, const qx_allocator *allocator, const char *key,
                      uint8_t **data, size_t *bytes)
{
    *data = NULL;
    int file = cache->folder[0]
                   ? open(path_of(cache, key, "bin").text, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                   : -1;
    if (file < 0)
        return true;
    header found;
    bool had_memory = true;
    if (read_header(file, key, &found)) {
        *bytes = (size_t)found.data_bytes;
        uint8_t *room = qx_alloc(allocator, qx_max(strlen(key), *bytes));
        had_memory = room;
        if (room && read_data(file, key, &found, room))
            *data = room;
        else
            qx_free(allocator, room);
    }
    close(file);
    return had_memory;
}

static void make_folders(qx_cl_cache cache)
{
    for (char *slash = strchr(cache.folder + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(cache.folder, 0700);
        *slash = '/';
    }
    mkdir(cache.folder, 0700);
}

/* Renaming makes an entry appear whole or not at all. */
void qx_cl_cache_store(const qx_cl_cache *cache, const char *key, const uint8_t *data, size_t bytes)
{
    if (!cache->folder[0] || bytes > LARGEST_ENTRY)
        return;
    make_folders(*cache);
    path draft = path_of(cache, key, "XXXXXX");
    int file = mkostemp(draft.text, O_CLOEXEC);
    if (file < 0)
        return;
    fchmod(file, 0644); /* the folder decides who may read it */
    header head = header_of(key, data, bytes);
    bool written = write_all(file, &head, sizeof head) && write_all(file, key, strlen(key)) &&
                   write_all(file, data, bytes);
    if (close(file) != 0 || !written || rename(draft.text, path_of(cache, key, "bin").text) != 0)
        unlink(draft.text);
}
