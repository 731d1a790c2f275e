/* ending abort|kill: the last rank ends the job while the others hold shared memory and wait for it. */
#include "check.h"
#include <signal.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int size = size_of(MPI_COMM_WORLD);
  check_traffic(MPI_COMM_WORLD, size);

  MPI_Comm shared;
  MPI_Win window;
  void *memory;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &shared);
  MPI_Win_allocate_shared(4096, 1, MPI_INFO_NULL, shared, &memory, &window);
  MPI_Barrier(MPI_COMM_WORLD);

  if (rank_in(MPI_COMM_WORLD) < size - 1) pause();
  else if (strcmp(argv[1], "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 42);
  else raise(SIGKILL);
  return 1;
}
