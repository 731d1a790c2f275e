/* The least that an MPI program does: what a launch costs. */
#include "check.h"

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  printf("rank %d of %d\n", rank_in(MPI_COMM_WORLD), size_of(MPI_COMM_WORLD));
  return MPI_Finalize();
}
