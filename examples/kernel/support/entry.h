/* The two compiled forms of an example. Each returns the program's exit status. */
#ifndef SHEAF_EXAMPLE_ENTRY_H
#define SHEAF_EXAMPLE_ENTRY_H

enum { EXAMPLE_NO_GPU = 77 };

#ifdef __cplusplus
extern "C" {
#endif

int example_on_cpu(void);
int example_on_gpu(void);

#ifdef __cplusplus
}
#endif
#endif
