#include <sheaf/mpi.h>

int main() {
    sheaf_mpi_rows_free(nullptr);
}
