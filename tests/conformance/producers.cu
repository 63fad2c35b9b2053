/* The test producers again, for nvcc and the stand-in. */
#define NAMED(name) cuda_##name
#include "producers.c" // NOLINT(bugprone-suspicious-include)
