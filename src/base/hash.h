/* FNV-1a, for checksums and for naming files. It is no defence against an adversary. */
#ifndef QX_BASE_HASH_H
#define QX_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

#define QX_HASH_START 0xcbf29ce484222325u

/* Continues `hash`, which starts as QX_HASH_START, over more bytes. */
static inline uint64_t qx_hash(uint64_t hash, const void *data, size_t bytes)
{
    /* The analyzer takes the bytes of an array of wider values for garbage. */
    for (size_t i = 0; i < bytes; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult) */
        hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3u;
    return hash;
}

#endif
