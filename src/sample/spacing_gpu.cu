#include "sample/spacing_steps.h"
