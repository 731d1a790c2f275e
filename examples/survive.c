// Survives the death of a rank: mpirun --with-ft ulfm -np 4 ./survive
// Build it with Open MPI 5's mpicc. One rank kills itself half-way, and the others share out its work.

#include <mpi.h>
#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>

enum { STEPS = 10, ITEMS = 1000 };

// Adds up this rank's share of the numbers from 1 to ITEMS.
static long do_share(MPI_Comm comm) {
  int rank, size;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  long sum = 0;
  for (int item = rank + 1; item <= ITEMS; item += size) sum += item;
  return sum;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  int first_rank, rank, size;
  MPI_Comm_rank(comm, &first_rank);

  long total = 0;
  for (int step = 0; step < STEPS;) {
    if (step == STEPS / 2 && first_rank == 1) raise(SIGKILL);
    long share = do_share(comm), sum;
    int succeeded = MPI_Allreduce(&share, &sum, 1, MPI_LONG, MPI_SUM, comm) == MPI_SUCCESS;
    // This wakes the ranks that still wait in the collective.
    if (!succeeded) MPIX_Comm_revoke(comm);
    // Some ranks may have finished the step, so all must agree on whether to do it again.
    // A collective may even report success after a death, which the agreement then reports.
    if (MPIX_Comm_agree(comm, &succeeded) == MPI_SUCCESS && succeeded) {
      total += sum;
      step++;
      continue;
    }
    MPI_Comm survivors;
    MPIX_Comm_shrink(comm, &survivors);
    MPI_Comm_free(&comm);
    comm = survivors;
  }

  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  if (rank == 0) printf("the total is %ld, from %d survivors\n", total, size);
  MPI_Finalize();
  return 0;
}
