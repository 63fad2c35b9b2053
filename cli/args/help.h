/* The help, and what is said to someone who mistypes a name. */
#ifndef SHEAF_CLI_ARGS_HELP_H
#define SHEAF_CLI_ARGS_HELP_H

#include "commands/commands.h"

outcome print_overview(void);
outcome print_help(const command *c);

outcome refuse_command(const char *typed);
outcome refuse_flag(const command *c, const char *typed);

#endif
