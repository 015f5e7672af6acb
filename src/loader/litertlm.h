/* The .litertlm container, in which LiteRT-LM keeps a language model beside its tokenizer. */
#ifndef QX_LOADER_LITERTLM_H
#define QX_LOADER_LITERTLM_H

#include "base/error.h"
#include "base/memory.h"

/* Whether these bytes start as one does. */
bool qx_litertlm_recognizes(qx_bytes file);

/* Finds the .tflite file inside: the language model itself if there are several, unless only
 * another has `signature`, which may be NULL. */
qx_status qx_litertlm_find_model(qx_bytes file, const char *signature, qx_bytes *model,
                                 qx_message *why);

#endif
