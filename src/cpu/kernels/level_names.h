/* Names that are made from QX_LEVEL, in code that every level compiles. */
#ifndef QX_CPU_KERNELS_LEVEL_NAMES_H
#define QX_CPU_KERNELS_LEVEL_NAMES_H

/* Each has a second macro, so that QX_LEVEL is expanded before it is joined or quoted. */
#define QX_JOIN_(a, b, c) a##b##c
#define QX_JOIN(a, b, c) QX_JOIN_(a, b, c)
#define QX_QUOTE_(word) #word
#define QX_QUOTE(word) QX_QUOTE_(word)

#endif
