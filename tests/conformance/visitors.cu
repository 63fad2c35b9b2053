/* The test visitors again, for nvcc and the stand-in. */
#define NAMED(name) cuda_##name
#include "visitors.c" // NOLINT(bugprone-suspicious-include)
