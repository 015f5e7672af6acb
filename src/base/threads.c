#include "base/threads.h"

#if defined(__linux__) && !defined(QX_NO_THREADS)
#define HAVE_THREAD_NUMBERS
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

qx_thread_id qx_this_thread(void)
{
    qx_thread_id thread = {0};
#ifndef QX_NO_THREADS
    thread.handle = pthread_self();
#endif
#ifdef HAVE_THREAD_NUMBERS
    thread.number = syscall(SYS_gettid);
#endif
    return thread;
}

bool qx_same_thread(qx_thread_id a, qx_thread_id b)
{
#ifndef QX_NO_THREADS
    if (!pthread_equal(a.handle, b.handle))
        return false;
#endif
    return a.number == b.number;
}

bool qx_thread_has_ended(qx_thread_id thread)
{
#ifdef HAVE_THREAD_NUMBERS
    /* Signal 0 is not sent: it only checks that the thread exists. */
    return syscall(SYS_tgkill, (long)getpid(), thread.number, 0L) != 0 && errno == ESRCH;
#else
    (void)thread;
    return false;
#endif
}
