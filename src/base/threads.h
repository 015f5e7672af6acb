/* Locks, and telling threads apart. With QX_NO_THREADS, locks do nothing. */
#ifndef QX_BASE_THREADS_H
#define QX_BASE_THREADS_H

#include <stdatomic.h>
#include <stdbool.h>

#ifdef QX_NO_THREADS
typedef char qx_lock;
typedef char qx_thread_handle;
#define QX_LOCK_INITIALIZER 0
#define QX_IF_THREADS(call) ((void)lock)
#else
#include <pthread.h>
typedef pthread_mutex_t qx_lock;
typedef pthread_t qx_thread_handle;
#define QX_LOCK_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define QX_IF_THREADS(call) ((void)(call))
#endif

static inline void qx_lock_init(qx_lock *lock)
{
    QX_IF_THREADS(pthread_mutex_init(lock, NULL));
}

static inline void qx_lock_destroy(qx_lock *lock)
{
    QX_IF_THREADS(pthread_mutex_destroy(lock));
}

static inline void qx_lock_take(qx_lock *lock)
{
    QX_IF_THREADS(pthread_mutex_lock(lock));
}

static inline void qx_lock_release(qx_lock *lock)
{
    QX_IF_THREADS(pthread_mutex_unlock(lock));
}

/* A handle goes to a new thread as soon as its own has ended. Linux's number does not, and can be
 * asked about afterwards. */
typedef struct {
    qx_thread_handle handle;
    long number; /* 0 on other systems */
} qx_thread_id;

qx_thread_id qx_this_thread(void);
bool qx_same_thread(qx_thread_id a, qx_thread_id b);

/* False if the system cannot tell. */
bool qx_thread_has_ended(qx_thread_id thread);

#endif
