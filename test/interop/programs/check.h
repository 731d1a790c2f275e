/* What the test programs share. Each checks its own results, and its first rank prints "ok". */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check-macro.h"

enum { NAME_BYTES = 256 };

static inline int rank_in(MPI_Comm comm) {
  int rank;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

static inline int size_of(MPI_Comm comm) {
  int size;
  MPI_Comm_size(comm, &size);
  return size;
}

static inline int attribute(int key) {
  int *value, found;
  MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
  return found ? *value : -1;
}

/* The communicator has `size` ranks, and all of them can reach each other. */
static inline void check_traffic(MPI_Comm comm, int size) {
  CHECK(size_of(comm) == size);
  int rank = rank_in(comm), sum, sent[size], received[size];
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
  CHECK(sum == size * (size - 1) / 2);
  for (int peer = 0; peer < size; peer++) sent[peer] = rank * size + peer;
  MPI_Alltoall(sent, 1, MPI_INT, received, 1, MPI_INT, comm);
  for (int peer = 0; peer < size; peer++) CHECK(received[peer] == peer * size + rank);
}

static inline void succeed(MPI_Comm comm) {
  MPI_Barrier(comm);
  if (rank_in(comm) == 0) puts("ok");
  fflush(stdout);
}
