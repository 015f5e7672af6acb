/* An entry is a header, the whole key, and the data, in a file named by the key's hash. Drivers
 * crash on damaged binaries, so the data has a checksum. That also covers a file cut short by a
 * power failure, which saves an fsync. */
#include "opencl/cache.h"

#include "base/hash.h"
#include "opencl/api.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "qexact1"
#define LARGEST_ENTRY (1 << 28)

enum {
    DEFAULT_MEBIBYTES = 256, /* about 70 models on NVIDIA, where most layers have a program each */
    NAME_DIGITS = 16,
    BLOCK_BYTES = 4096 /* a file takes whole blocks of the disk, and a verdict is far smaller */
};

typedef struct {
    char magic[8];
    uint64_t key_bytes, data_bytes, checksum;
} header;

typedef struct {
    char text[QX_CL_FOLDER_BYTES + 32];
} path;

static header header_of(const char *key, const uint8_t *data, size_t bytes)
{
    return (header){.magic = MAGIC,
                    .key_bytes = strlen(key),
                    .data_bytes = bytes,
                    .checksum = qx_hash(QX_HASH_START, data, bytes)};
}

static path path_of(const qx_cl_cache *cache, const char *key, const char *suffix)
{
    path name;
    snprintf(name.text, sizeof name.text, "%s/%016" PRIx64 ".%s", cache->folder,
             qx_hash(QX_HASH_START, key, strlen(key)), suffix);
    return name;
}

static uint64_t limit_of(const char *mebibytes)
{
    char *end = NULL;
    unsigned long long count = mebibytes ? strtoull(mebibytes, &end, 10) : 0;
    bool valid = mebibytes && end != mebibytes && !*end && count <= UINT32_MAX;
    return (uint64_t)(valid ? count : DEFAULT_MEBIBYTES) << 20;
}

void qx_cl_cache_init(qx_cl_cache *cache, const char *folder)
{
    const char *below = "", *xdg = qx_cl_variable("XDG_CACHE_HOME"), *home = qx_cl_variable("HOME");
    if (!folder)
        folder = qx_cl_variable("QEXACT_CACHE_DIR");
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
    cache->limit = limit_of(qx_cl_variable("QEXACT_CACHE_MIB"));
    cache->room = 0;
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
    if (*data)
        futimens(file, NULL); /* so that it is evicted last; a read-only folder refuses */
    close(file);
    return had_memory;
}

static void make_folders(const qx_cl_cache *cache)
{
    path name;
    memcpy(name.text, cache->folder, sizeof cache->folder);
    for (char *slash = strchr(name.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(name.text, 0700);
        *slash = '/';
    }
    mkdir(name.text, 0700);
}

typedef struct {
    char name[NAME_DIGITS + sizeof ".XXXXXX"];
    time_t used;
    uint64_t bytes;
} stored;

typedef struct {
    stored *files;
    size_t count, capacity;
    uint64_t bytes;
} listing;

static uint64_t on_disk(uint64_t bytes)
{
    return (bytes + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

/* An entry, or a draft of one that a killed process left. The user may keep other files in the
 * folder, so the name alone does not decide. */
static bool is_ours(int folder, const char *name, struct stat *facts)
{
    if (strspn(name, "0123456789abcdef") != NAME_DIGITS || name[NAME_DIGITS] != '.' ||
        strlen(name) >= sizeof((stored){0}.name))
        return false;
    int file = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (file < 0)
        return false;
    char magic[sizeof MAGIC];
    bool ours = fstat(file, facts) == 0 && S_ISREG(facts->st_mode) &&
                read_all(file, magic, sizeof magic) && !memcmp(magic, MAGIC, sizeof magic);
    close(file);
    return ours;
}

static bool list_entries(DIR *folder, const qx_allocator *allocator, listing *list)
{
    for (const struct dirent *found; (found = readdir(folder));) {
        struct stat facts;
        if (!is_ours(dirfd(folder), found->d_name, &facts))
            continue;
        stored *files =
            qx_grow(allocator, list->files, list->count, &list->capacity, sizeof *files);
        if (!files)
            return false;
        list->files = files;
        stored *file = &files[list->count++];
        *file = (stored){.used = facts.st_mtime, .bytes = on_disk((uint64_t)facts.st_size)};
        memcpy(file->name, found->d_name, strlen(found->d_name));
        list->bytes += file->bytes;
    }
    return true;
}

static int oldest_first(const void *a, const void *b)
{
    time_t first = ((const stored *)a)->used, second = ((const stored *)b)->used;
    return (first > second) - (first < second);
}

/* Deletes the entries that were used longest ago, until `bytes` more fit. Listing the folder is
 * slow, so this frees a sixteenth of the limit, and notes how much may be written before the next
 * look. Other processes may write too, so that is never more than a sixteenth. */
static bool make_room(qx_cl_cache *cache, const qx_allocator *allocator, uint64_t bytes)
{
    DIR *folder = opendir(cache->folder);
    if (!folder)
        return true;
    listing list = {0};
    bool had_memory = list_entries(folder, allocator, &list);
    uint64_t wanted = bytes > cache->limit / 16 ? bytes : cache->limit / 16;
    if (list.count)
        qsort(list.files, list.count, sizeof *list.files, oldest_first);
    for (size_t i = 0; had_memory && i < list.count && list.bytes + wanted > cache->limit; i++) {
        unlinkat(dirfd(folder), list.files[i].name, 0);
        list.bytes -= list.files[i].bytes;
    }
    cache->room = had_memory ? wanted : 0;
    qx_free(allocator, list.files);
    closedir(folder);
    return had_memory;
}

/* Renaming makes an entry appear whole or not at all. */
static void write_entry(const qx_cl_cache *cache, const char *key, const uint8_t *data,
                        size_t bytes)
{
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

bool qx_cl_cache_store(qx_cl_cache *cache, const qx_allocator *allocator, const char *key,
                       const uint8_t *data, size_t bytes)
{
    uint64_t size = on_disk(sizeof(header) + strlen(key) + bytes);
    if (!cache->folder[0] || bytes > LARGEST_ENTRY || size > cache->limit)
        return true;
    make_folders(cache);
    if (size > cache->room && !make_room(cache, allocator, size))
        return false;
    if (size <= cache->room) {
        cache->room -= size;
        write_entry(cache, key, data, bytes);
    }
    return true;
}
