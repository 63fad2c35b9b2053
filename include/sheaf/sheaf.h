/* Everything in libsheaf. File readers are in sheaf/io.h, the pieces for your own kernels in
 * sheaf/kernel.h and sheaf/query.h, and those for your own producers in sheaf/producer.h and
 * sheaf/visitor.h.
 *
 * Every options struct starts with its own size. In C its macro sets that, as in
 * &SHEAF_RADIUS(.radius = 0.5). In C++, write `sheaf_radius_options options = {};` and assign
 * `size` and the other fields. Zero in a field means its default, and NULL for a whole struct means
 * all defaults. */
#ifndef SHEAF_SHEAF_H
#define SHEAF_SHEAF_H

#include "sheaf/answers.h"
#include "sheaf/array.h"
#include "sheaf/collect.h"
#include "sheaf/context.h"
#include "sheaf/filters.h"
#include "sheaf/points.h"
#include "sheaf/rows.h"
#include "sheaf/search.h"
#include "sheaf/status.h"
#include "sheaf/tree.h"
#include "sheaf/visit.h"

#endif
