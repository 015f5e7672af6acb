/* Instructions that are written out. Through their intrinsics, compilers copy each accumulator
 * between registers, do not merge masked loads into arithmetic, and move stores across the loads of
 * tiles. */
#ifndef QX_CPU_KERNELS_X86_INSTRUCTIONS_H
#define QX_CPU_KERNELS_X86_INSTRUCTIONS_H

#include <immintrin.h>
#include <stdint.h>

/* Adds to each lane the four products of its unsigned bytes in x and its signed bytes in w. */
static inline __m256i add_quads8(__m256i acc, __m256i x, __m256i w)
{
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(acc) : "x"(x), "x"(w));
    return acc;
}

/* Adds the two products of int16. */
static inline __m256i add_pairs8(__m256i acc, __m256i x, __m256i w)
{
    __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(acc) : "x"(x), "x"(w));
    return acc;
}

#if defined(__AVX512F__)

static inline __m512i add_quads16(__m512i acc, __m512i x, __m512i w)
{
    __asm__("vpdpbusd %2, %1, %0" : "+v"(acc) : "v"(x), "v"(w));
    return acc;
}

/* The bytes at `address` plus `term` where the mask is set, and `rest` elsewhere. The address is a
 * number because only the bytes in the mask need exist. */
static inline __m512i load_adding(__m512i rest, __mmask64 mask, uintptr_t address, __m512i term)
{
    __asm__("vpaddb %1, %2, %0%{%3%}"
            : "+v"(rest)
            : "m"(*(const uint8_t(*)[64])address), "v"(term), "Yk"(mask));
    return rest;
}

typedef struct {
    uint8_t palette, start_row, reserved[14];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} tile_config;

/* Tiles are named by literal numbers. */
#define TILES_CONFIGURE(config) __asm__ volatile("ldtilecfg (%0)" : : "r"(config) : "memory")
#define TILES_RELEASE() __asm__ volatile("tilerelease")
#define TILE_ZERO(tile) __asm__ volatile("tilezero %%tmm" #tile : :)
#define TILE_MOVE(text, address, stride)                                                           \
    __asm__ volatile("" text : : "r"(address), "r"((intptr_t)(stride)) : "memory")
#define TILE_LOAD(tile, from, stride) TILE_MOVE("tileloadd (%0,%1), %%tmm" #tile, from, stride)
#define TILE_STORE(tile, to, stride) TILE_MOVE("tilestored %%tmm" #tile ", (%0,%1)", to, stride)

/* A load that does not displace other data from the first-level cache. */
#define TILE_STREAM(tile, from, stride) TILE_MOVE("tileloaddt1 (%0,%1), %%tmm" #tile, from, stride)

/* acc += x * w, for unsigned x and signed w. */
#define TILE_MULTIPLY(acc, x, w)                                                                   \
    __asm__ volatile("tdpbusd %%tmm" #w ", %%tmm" #x ", %%tmm" #acc : :)

/* The same for signed x and unsigned w. */
#define TILE_MULTIPLY_SIGNED(acc, x, w)                                                            \
    __asm__ volatile("tdpbsud %%tmm" #w ", %%tmm" #x ", %%tmm" #acc : :)

#endif

#endif
