#include "staging.h"

#include "path.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef QX_NO_THREADS
#include <pthread.h>
#endif

#define MAX_LINKS 40

struct staged_file {
    staged_file *next;
    FILE *stream;
    char *made;   /* the temporary file or new folder; NULL if there is nothing to remove */
    char *target; /* the name that a temporary file is to get; NULL for a folder */
    char path[];  /* as the user gave it */
};

/* The signals that would end the command. */
static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU};

/* The newest first, so that a folder is empty when its turn comes. Changed only while those
 * signals are held. */
static staged_file *files;
#ifndef QX_NO_THREADS
static pthread_t main_thread;
#endif

static void remove_uncommitted(void)
{
    for (const staged_file *file = files; file; file = file->next)
        if (file->made)
            (file->target ? unlink : rmdir)(file->made);
}

/* Any thread can get a signal, but only the main one knows when the list is whole. */
static void on_ending(int number)
{
#ifndef QX_NO_THREADS
    if (!pthread_equal(pthread_self(), main_thread)) {
        pthread_kill(main_thread, number);
        return;
    }
#endif
    remove_uncommitted();
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_endings(void)
{
#ifndef QX_NO_THREADS
    main_thread = pthread_self();
#endif
    struct sigaction action = {.sa_handler = on_ending, .sa_flags = SA_RESTART}, earlier;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT(endings); i++)
        if (sigaction(endings[i], NULL, &earlier) == 0 && earlier.sa_handler != SIG_IGN)
            sigaction(endings[i], &action, NULL);
    signal(SIGXFSZ, SIG_IGN); /* the write fails instead */
}

/* Keeps those signals waiting, or lets them through again. */
static void hold_signals(bool held)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(endings); i++)
        sigaddset(&set, endings[i]);
#ifdef QX_NO_THREADS
    sigprocmask(held ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL);
#else
    pthread_sigmask(held ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL);
#endif
}

static staged_file *add_entry(const char *path, size_t length)
{
    staged_file *file = allocate(1, sizeof *file + length + 1);
    if (!file)
        return NULL;
    memcpy(file->path, path, length);
    hold_signals(true);
    if (!files)
        catch_endings();
    file->next = files;
    files = file;
    hold_signals(false);
    return file;
}

static bool make_one_folder(const char *path, size_t length)
{
    staged_file *folder = add_entry(path, length);
    if (!folder)
        return false;
    hold_signals(true);
    int cause = mkdir(folder->path, 0777) == 0 ? 0 : errno;
    if (!cause)
        folder->made = strdup(folder->path);
    hold_signals(false);
    return is_folder(folder->path) || FAIL("%s: cannot create the folder: %s", folder->path,
                                           strerror(cause == EEXIST ? ENOTDIR : cause));
}

bool staging_make_folder(const char *path)
{
    for (size_t end = 1; end <= strlen(path); end++)
        if ((path[end] == '/' || !path[end]) && !make_one_folder(path, end))
            return false;
    return true;
}

/* Such a name, which /dev/stdout leads to, stands for a file that is already open. */
static bool is_descriptor(const char *path)
{
    return strncmp(path, "/proc/", 6) == 0 || strncmp(path, "/dev/fd/", 8) == 0;
}

/* Where a chain of symbolic links ends, whether or not a file is there. NULL without memory. */
static char *follow_links(const char *path)
{
    char *at = strdup(path), link[PATH_MAX];
    for (int i = 0; at && i < MAX_LINKS && !is_descriptor(at); i++) {
        ssize_t length = readlink(at, link, sizeof link);
        if (length <= 0)
            break;
        char *next;
        int kept = link[0] == '/' ? 0 : folder_length(at);
        if (asprintf(&next, "%.*s%.*s", kept, at, (int)length, link) < 0)
            next = NULL;
        free(at);
        at = next;
    }
    return at;
}

/* The temporary file is beside the final one, because a rename cannot cross file systems. */
static FILE *open_temporary(staged_file *file)
{
    static size_t count;
    char *name;
    if (asprintf(&name, "%.*s.qexact-%ld-%zu.tmp", folder_length(file->target), file->target,
                 (long)getpid(), count++) < 0)
        return NULL;
    unlink(name); /* left by a process with the same id that was killed */
    hold_signals(true);
    FILE *stream = fopen(name, "wbx");
    int cause = errno;
    if (stream)
        file->made = name;
    else
        free(name);
    hold_signals(false);
    errno = cause;
    return stream;
}

static bool open_entry(staged_file *file)
{
    file->target = follow_links(file->path);
    if (!file->target)
        return FAIL_MEMORY();
    struct stat info;
    bool exists = lstat(file->target, &info) == 0;
    if (exists && !S_ISREG(info.st_mode))
        file->stream = fopen(file->path, "ab");
    else if (exists || errno == ENOENT)
        file->stream = open_temporary(file);
    if (!file->stream)
        return FAIL_FILE(file->path, "write");
    if (exists && file->made) /* a private file stays private */
        fchmod(fileno(file->stream), (info.st_mode & 0777) | S_IWUSR);
    return true;
}

staged_file *staging_open(const char *path)
{
    staged_file *file = add_entry(path, strlen(path));
    return file && open_entry(file) ? file : NULL;
}

bool staging_reopen(staged_file *file)
{
    file->stream = fopen(file->made ? file->made : file->path, "ab");
    return file->stream || FAIL_FILE(file->path, "write");
}

FILE *staging_stream(const staged_file *file)
{
    return file->stream;
}

bool staging_check(const staged_file *file)
{
    return !ferror(file->stream) || FAIL_FILE(file->path, "write");
}

bool staging_close(staged_file *file)
{
    bool written = !ferror(file->stream), closed = fclose(file->stream) == 0;
    file->stream = NULL;
    return (written && closed) || FAIL_FILE(file->path, "write");
}

bool staging_commit(void)
{
    for (staged_file *file = files; file; file = file->next)
        if (file->stream && !staging_close(file))
            return false;
    bool ok = true;
    hold_signals(true);
    for (staged_file *file = files; ok && file; file = file->next) {
        if (file->made && file->target && rename(file->made, file->target) != 0) {
            ok = FAIL_FILE(file->path, "write");
        } else {
            free(file->made);
            file->made = NULL;
        }
    }
    hold_signals(false);
    return ok;
}

void staging_end(void)
{
    hold_signals(true);
    remove_uncommitted();
    staged_file *file = files;
    files = NULL;
    hold_signals(false);
    while (file) {
        staged_file *next = file->next;
        if (file->stream)
            fclose(file->stream);
        free(file->made);
        free(file->target);
        free(file);
        file = next;
    }
}
