// ulfm ROUNDS [HOST]: waits for a death, shrinks, spawns as many replacements (on HOST) and merges with them.
// After ROUNDS of that it finalizes. Whoever runs it does the killing.

#include <mpi.h>
#include <mpi-ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static char host[64];

static void say_up(MPI_Comm comm, int round) {
  int rank;
  MPI_Comm_rank(comm, &rank);
  MPI_Barrier(comm);
  printf("%s %d %s %d %d\n", round == 0 ? "up" : "merged", rank, host, getpid(), getppid());
  fflush(stdout);
}

// No message is ever sent, so only the launcher can end this wait.
static void await_death(MPI_Comm comm) {
  MPI_Request request;
  int done = 0, error = MPI_SUCCESS;
  MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 99, comm, &request);
  while (error == MPI_SUCCESS && !done) {
    error = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    usleep(200);
  }
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  printf("noticed %.3f\n", now.tv_sec * 1e3 + now.tv_nsec / 1e6);
  fflush(stdout);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  gethostname(host, sizeof host);
  MPI_Comm comm, parent;
  int rounds = atoi(argv[1]), round = 0, size;
  MPI_Comm_get_parent(&parent);
  if (parent == MPI_COMM_NULL) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  else MPI_Intercomm_merge(parent, 1, &comm);
  MPI_Comm_size(comm, &size);

  for (;; round++) {
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Bcast(&round, 1, MPI_INT, 0, comm);
    say_up(comm, round);
    if (round == rounds && rounds > 0) break;
    await_death(comm);

    MPI_Comm survivors, children;
    int left, flag = 1;
    MPIX_Comm_revoke(comm);
    MPIX_Comm_shrink(comm, &survivors);
    MPIX_Comm_agree(survivors, &flag);
    MPI_Comm_size(survivors, &left);
    printf("shrunk to %d\n", left);
    if (rounds == 0) break;

    MPI_Info info;
    MPI_Info_create(&info);
    if (argc > 2) MPI_Info_set(info, "add-host", argv[2]);
    MPI_Comm_spawn(argv[0], argv + 1, size - left, info, 0, survivors, &children, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(children, 0, &comm);
  }
  // MPI_Finalize sends to every connected process, and crashes over TCP if that is the first message to it.
  MPI_Comm_size(comm, &size);
  for (int peer = 0, rank; rounds > 0 && peer < size; peer++) {
    MPI_Comm_rank(comm, &rank);
    MPI_Sendrecv(NULL, 0, MPI_INT, (rank + peer) % size, 0, NULL, 0, MPI_INT, (rank + size - peer) % size, 0, comm, MPI_STATUS_IGNORE);
  }
  MPI_Finalize();
  return 0;
}
