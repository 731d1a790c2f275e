/* Open MPI only: prints how many ranks share each rank's socket, NUMA node and core. */
#include "check.h"

static int sharing(int type) {
  MPI_Comm comm;
  MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, MPI_INFO_NULL, &comm);
  return size_of(comm);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int socket = sharing(OMPI_COMM_TYPE_SOCKET), numa = sharing(OMPI_COMM_TYPE_NUMA);
  printf("socket %d numa %d core %d\n", socket, numa, sharing(OMPI_COMM_TYPE_CORE));
  return MPI_Finalize();
}
