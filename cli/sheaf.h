/* The sheaf command. main.c runs it, and so does the Python package, which holds the same code. */
#ifndef SHEAF_CLI_SHEAF_H
#define SHEAF_CLI_SHEAF_H

/* As main. It takes over the process's signals, and runs once in a process. */
int run_sheaf(int argc, char **argv);

#endif
