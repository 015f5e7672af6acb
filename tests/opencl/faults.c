#include "faults.h"

qx_cl_api real;
const char *failed_call;
static long countdown;

void fail_call(long number)
{
    countdown = number;
    failed_call = NULL;
}

bool fails(const char *call)
{
    if (--countdown)
        return false;
    failed_call = call;
    return true;
}
