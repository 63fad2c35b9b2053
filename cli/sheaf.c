#include "sheaf.h"

#include "commands/commands.h"

const program PROGRAM = {
    .name = "sheaf",
    .purpose = "exact neighbour search in point clouds, on the GPU or the CPU.",
    .clouds = "CLOUD is LAS, LAZ, PLY, PCD, NPY, .bin or text, or - for text on standard input.",
    .first_try = "info CLOUD",
    .files = ".npz, .csv, .ply, .las or .laz",
    .files_of_rows = ".npz or .csv",
    .commands = SHEAF_COMMANDS,
    .run = run_command};

int run_sheaf(int argc, char **argv) {
    outcome prepared = prepare_process();
    return (int)(prepared == DONE ? dispatch(argc, argv) : prepared);
}
