/* Instructions that only NVIDIA's target sm_90a has, such as wgmma.
 *
 * The OpenCL compiler targets sm_90, and refuses them. But the binary that it makes is PTX text,
 * and the driver also takes a binary for sm_90a. So a kernel writes those instructions as comments
 * that start with "//sm_90a", and its binary is edited and built again. No driver promises that
 * this works, so like any other method it must first give the known answers. */
#include "opencl/program.h"

#include <ctype.h>

bool qx_cl_retarget(char *ptx)
{
    static const char target[] = "\n.target sm_90", mark[] = "//sm_90a";
    char *at = strstr(ptx, target);
    if (!at || isalnum((unsigned char)at[strlen(target)]))
        return false;
    at += strlen(target);
    memmove(at + 1, at, strlen(at) + 1);
    *at = 'a';
    while ((at = strstr(at, mark)))
        memset(at, ' ', strlen(mark));
    return true;
}
