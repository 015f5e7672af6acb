#include "staging.h"

#include "text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct staged_file {
    struct staged_file *next;
    char *temporary; /* NULL unless such a file exists */
    char path[];
} staged_file;

static bool make_one_folder(const char *path)
{
    struct stat info;
    if (mkdir(path, 0777) == 0)
        return true;
    int cause = errno == EEXIST ? ENOTDIR : errno;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
        return true;
    return FAIL("%s: cannot create the folder: %s", path, strerror(cause));
}

bool make_folder(const char *path)
{
    char *part = strdup(path);
    if (!part)
        return FAIL_MEMORY();
    bool ok = true;
    for (size_t end = 1; ok && end < strlen(path); end++) {
        if (path[end] == '/') {
            part[end] = '\0';
            ok = make_one_folder(part);
            part[end] = '/';
        }
    }
    free(part);
    return ok && make_one_folder(path);
}

static bool fail_writing(const char *path)
{
    return FAIL("%s: cannot write the file: %s", path, strerror(errno));
}

/* The temporary file is beside the final one, because a rename cannot cross file systems. */
static FILE *open_temporary(staged_file *file, size_t number)
{
    char *name;
    if (asprintf(&name, "%s.%ld-%zu.tmp", file->path, (long)getpid(), number) < 0)
        return NULL;
    unlink(name); /* left by a process with the same id that was killed */
    FILE *stream = fopen(name, "wbx");
    int cause = errno;
    if (stream)
        file->temporary = name;
    else
        free(name);
    errno = cause;
    return stream;
}

FILE *staging_open(staging *stage, const char *path)
{
    size_t bytes = strlen(path) + 1;
    staged_file *file = calloc(1, sizeof *file + bytes);
    if (!file) {
        complain("out of memory");
        return NULL;
    }
    memcpy(file->path, path, bytes);
    file->next = stage->files;
    stage->files = file;

    struct stat info;
    bool special = lstat(path, &info) == 0 && !S_ISREG(info.st_mode);
    FILE *stream = special ? fopen(path, "wb") : open_temporary(file, stage->count++);
    if (!stream)
        fail_writing(path);
    return stream;
}

bool staging_close(staging *stage, FILE *stream)
{
    bool written = !ferror(stream);
    return (fclose(stream) == 0 && written) || fail_writing(stage->files->path);
}

bool staging_commit(staging *stage)
{
    for (staged_file *file = stage->files; file; file = file->next) {
        if (file->temporary && rename(file->temporary, file->path) != 0)
            return fail_writing(file->path);
        free(file->temporary);
        file->temporary = NULL;
    }
    return true;
}

void staging_free(staging *stage)
{
    while (stage->files) {
        staged_file *file = stage->files;
        stage->files = file->next;
        if (file->temporary)
            unlink(file->temporary);
        free(file->temporary);
        free(file);
    }
}
