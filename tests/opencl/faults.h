/* For stand-ins in a context's table of calls, which make one call fail and pass the rest on. */
#ifndef QX_TESTS_OPENCL_FAULTS_H
#define QX_TESTS_OPENCL_FAULTS_H

#include "fixture.h"

extern qx_cl_api real;          /* the driver's own calls; a test sets this */
extern const char *failed_call; /* NULL until one has failed */

/* Counts calls from 1 again, and makes the one with this number fail. 0 makes none fail. */
void fail_call(long number);

/* Counts a call, and gives whether it is the one to fail. */
bool fails(const char *call);

/* The body of a stand-in for a call that returns a cl_int. */
#define FAIL_OR(name, ...) (fails("cl" #name) ? CL_OUT_OF_RESOURCES : real.name(__VA_ARGS__))

/* Likewise for one that returns an object, and sets its last parameter, which is called `error`. */
#define FAIL_OR_MAKE(name, ...)                                                                    \
    (fails("cl" #name) ? (*error = CL_OUT_OF_RESOURCES, NULL) : real.name(__VA_ARGS__, error))

#endif
