/* The kernels of the steps that both devices share. */
#include "tree/batch_steps.h"
#include "tree/clouds_steps.h"
#include "tree/periodic/wrap_steps.h"
#include "tree/refit_steps.h"
