/* A ring whose ranks may be reordered, for which Open MPI asks the launcher for the host of each. */
#include "check.h"

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), next = (rank + 1) % size, one = 1;
  MPI_Comm ring;
  MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &rank, &one, &next, &one, MPI_INFO_NULL, 1, &ring);
  check_traffic(ring, size);
  MPI_Comm_free(&ring);
  succeed(MPI_COMM_WORLD);
  return MPI_Finalize();
}
