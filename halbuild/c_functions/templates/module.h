/* Written by halbuild. It is C99 and C++, and the same for every module. It has a module on a
 * device, its memory and parameters, and the interface through which functions reach a driver. */
#ifndef HALBUILD_MODULE_1
#define HALBUILD_MODULE_1

#include <errno.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

${parts}
#endif
