/* Notes say where a model's answer is not simply its reference's: because Qexact follows a Rule of
 * its own where the reference is wrong, undefined or cannot run a layer; or because the reference's
 * arithmetic can overflow. Most models have none. docs/rules.md lists them all. */
#ifndef QEXACT_NOTES_H
#define QEXACT_NOTES_H

#include "qexact/session.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Only the library makes these, and may add fields at the end. They are never freed. */
typedef struct {
    const char *rule; /* its name in docs/rules.md, such as "int8_sum" */
    const char *text; /* a sentence or two, for people */
} qx_note;

/* The note numbered `index` of one of the graph's nodes, at the session's shapes and for its
 * reference. NULL after the node's last note, and if there is no such node. Each call may read all
 * the node's weights. Any thread may call it, even during a run. */
QX_API const qx_note *qx_session_note(const qx_session *session, size_t node, size_t index);

#ifdef __cplusplus
}
#endif
#endif
