/* Counters, reductions, appends and histograms for your own kernels. There is nothing to link.
 *
 * Under nvcc and NVRTC (C++17, sm_75 and up) these are device functions. Under a plain C11 or C++
 * compiler the ones that make sense on CPU threads keep their names, and each thread acts as a
 * block of one. A "number" is a 32- or 64-bit integer, a float or a double. */
#ifndef SHEAF_KERNEL_H
#define SHEAF_KERNEL_H

#include "kernel/append.h"
#include "kernel/bins.h"
#include "kernel/histogram.h"
#include "kernel/stage.h"

#ifdef __CUDACC__
#include "kernel/append_each.h"
#include "kernel/atomic.h"
#include "kernel/block.h"
#include "kernel/for_each.h"
#include "kernel/grid.h"
#include "kernel/warp.h"
#else
#include "kernel/cpu.h"
#endif

#ifndef __CUDACC_RTC__
#include "kernel/bag.h"
#endif

#endif
