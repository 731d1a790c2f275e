/* crash SIGNAL|never: ranks exchange with their neighbours without a pause, until rank 1 dies of the signal. */
#include "check.h"
#include <signal.h>

int main(int argc, char **argv) {
  static char out[65536], in[65536];
  MPI_Init(&argc, &argv);
  int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), fatal = atoi(argv[1]);
  for (long round = 0;; round++) {
    MPI_Sendrecv(out, sizeof out, MPI_CHAR, (rank + 1) % size, 0, in, sizeof in, MPI_CHAR, (rank + size - 1) % size, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (round == 0) puts("exchanging");
    if (round == 20 && rank == 1 && fatal) raise(fatal);
  }
}
