/* The compressed block of a PCD file, as an input of the bytes that it stands for. */
#ifndef SHEAF_IO_PCD_LZF_H
#define SHEAF_IO_PCD_LZF_H

#include "io/input.h"

/* `packed` is at the block's two sizes, and the block must hold that many points of `size` bytes.
 * The caller closes `plain`, after a failure too. */
sheaf_status sheaf_lzf_open(sheaf_input *plain, sheaf_input *packed, uint64_t count, size_t size);

/* Checks what is left of the block, and of the file. */
sheaf_status sheaf_lzf_finish(sheaf_input *plain);

void sheaf_lzf_close(sheaf_input *plain);

#endif
