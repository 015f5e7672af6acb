#include "files.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_LINKS 40 /* as in Linux */

#ifdef QX_NO_THREADS
#define pthread_sigmask sigprocmask
#else
#include <pthread.h>
static pthread_t main_thread;
#endif

/* The newest first, so that a folder is empty when its turn comes. An entry is complete before it
 * is listed, and listed before its file exists, so a signal may come at any time. */
static staged_file *_Atomic files;

void staging_discard(void)
{
    for (const staged_file *file = files; file; file = file->next)
        if (file->made)
            (file->target ? unlink : rmdir)(file->made);
}

/* Only the main thread cleans up, so that it cannot be making another file meanwhile. */
static void on_fatal_signal(int number)
{
#ifndef QX_NO_THREADS
    if (!pthread_equal(pthread_self(), main_thread))
        for (pthread_kill(main_thread, number);;)
            pause();
#endif
    staging_discard();
    signal(number, SIG_DFL);
    raise(number);
}

static bool would_be_fatal(int number)
{
    struct sigaction earlier;
    if (sigaction(number, NULL, &earlier) != 0 || earlier.sa_handler == SIG_IGN)
        return false;
    /* Sanitizers, profilers and OpenCL drivers handle these for their own ends. */
    if (number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGPROF)
        return earlier.sa_handler == SIG_DFL;
    return number != SIGCHLD && number != SIGCONT && number != SIGURG && number != SIGWINCH &&
           number != SIGTSTP && number != SIGTTIN && number != SIGTTOU;
}

static void catch_signals(void)
{
#ifndef QX_NO_THREADS
    main_thread = pthread_self();
#endif
    signal(SIGXFSZ, SIG_IGN); /* the write fails instead */
    struct sigaction action = {.sa_handler = on_fatal_signal};
    sigfillset(&action.sa_mask);
    for (int number = 1; number < NSIG; number++)
        if (would_be_fatal(number))
            sigaction(number, &action, NULL);
}

static staged_file *add_entry(const char *path, const char *made, const char *target)
{
    if (!files)
        catch_signals();
    staged_file *file = allocate(1, sizeof *file);
    *file = (staged_file){.next = files,
                          .path = duplicate(path),
                          .made = duplicate(made),
                          .target = duplicate(target)};
    files = file;
    return file;
}

static void check(bool succeeded, const char *path)
{
    if (!succeeded)
        die("%s: cannot write the file: %s", path, strerror(errno));
}

void staging_make_folder(const char *path)
{
    for (size_t end = 1; end <= strlen(path); end++) {
        string folder = format("%.*s", (int)end, path);
        if ((path[end] && path[end] != '/') || is_folder(folder.text))
            continue;
        add_entry(folder.text, folder.text, NULL);
        int cause = mkdir(folder.text, 0777) == 0 || errno == EEXIST ? ENOTDIR : errno;
        if (!is_folder(folder.text))
            die("%s: cannot create the folder: %s", folder.text, strerror(cause));
    }
}

/* Where a chain of symbolic links ends, whether or not a file is there. It stops at a name that
 * stands for an open file, such as the one that /dev/stdout leads to. */
static string follow_links(const char *path)
{
    string at = format("%s", path);
    for (int i = 0; i < MAX_LINKS; i++) {
        char link[PATH_MAX + 1] = "";
        if (strncmp(at.text, "/proc/", 6) == 0 || strncmp(at.text, "/dev/fd/", 8) == 0 ||
            readlink(at.text, link, PATH_MAX) <= 0)
            break;
        at = path_beside(at.text, link);
    }
    return at;
}

staged_file *staging_open(const char *path)
{
    string target = follow_links(path);
    struct stat info;
    bool exists = lstat(target.text, &info) == 0;
    check(exists || errno == ENOENT, path);
    bool in_place = exists && !S_ISREG(info.st_mode);

    /* The temporary file is beside the final one, because a rename cannot cross file systems. */
    static size_t count;
    string name = format(".qexact-%ld-%zu.tmp", (long)getpid(), count++);
    name = path_beside(target.text, name.text);
    staged_file *file = add_entry(path, in_place ? NULL : name.text, target.text);
    if (!in_place)
        unlink(name.text); /* left by a process with the same id that was killed */
    file->stream = in_place ? fopen(path, "ab") : fopen(name.text, "wbx");
    check(file->stream, path);
    if (exists && !in_place) /* a private file stays private */
        fchmod(fileno(file->stream), (info.st_mode & 0777) | S_IWUSR);
    return file;
}

FILE *staging_reopen(staged_file *file)
{
    file->stream = fopen(file->made ? file->made : file->path, "ab");
    check(file->stream, file->path);
    return file->stream;
}

void staging_check(const staged_file *file)
{
    check(!ferror(file->stream), file->path);
}

void staging_close(staged_file *file)
{
    staging_check(file);
    check(fclose(file->stream) == 0, file->path);
    file->stream = NULL;
}

/* EINVAL means that the file system cannot. A folder that we may not read cannot be opened. */
static void flush_to_disk(const char *name, int mode, const char *path)
{
    int descriptor = open(name, mode);
    check(descriptor < 0 ? errno == EACCES : fsync(descriptor) == 0 || errno == EINVAL, path);
    if (descriptor >= 0)
        close(descriptor);
}

void staging_commit(void)
{
    for (staged_file *file = files; file; file = file->next) {
        if (file->stream)
            staging_close(file);
        if (file->made && file->target)
            flush_to_disk(file->made, O_WRONLY, file->path);
    }

    /* A signal must not come between two renames, which would leave old and new files mixed. */
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &earlier);
    for (const staged_file *file = files; file; file = file->next)
        if (file->made && file->target)
            check(rename(file->made, file->target) == 0, file->path);
    for (staged_file *file; (file = files); free(file)) {
        files = file->next;
        if (file->made)
            flush_to_disk(path_beside(file->made, ".").text, O_RDONLY, file->path);
        free(file->path);
        free(file->made);
        free(file->target);
    }
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
}
