#include "commands/subset.h"

#include "report.h"

#include <inttypes.h>
#include <stdlib.h>

array_set chosen_subset(void) {
    return ONLY(KEPT);
}

outcome allocate_keep(job *j) {
    j->result.keep = calloc((size_t)j->result.rows + 1, sizeof(bool));
    return j->result.keep ? DONE : FAIL("out of memory for %" PRId64 " points", j->result.rows);
}

void describe_subset(const job *j, const char *how) {
    int64_t kept = j->result.kept, all = j->result.rows;
    json_whole("kept", kept);
    json_whole("removed", all - kept);
    summary("kept     %" PRId64 " (%.1f%%), %s\n", kept, all ? 100 * (double)kept / (double)all : 0,
            how);
}
