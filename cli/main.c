#include "sheaf.h"

int main(int argc, char **argv) {
    return run_sheaf(argc, argv);
}
