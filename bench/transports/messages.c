// messages.js in C. Its awaited forms are MPI_Isend and MPI_Irecv.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, bytes, doubles;
static char data[1 << 20], **wanted;
static double numbers[1 << 17];

static void ping(void) {
  if (rank == 0) MPI_Send(data, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  MPI_Recv(data, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(data, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

static void awaited(void) {
  for (int sender = 0; sender < 2; sender++) {
    MPI_Request request;
    if (rank == sender) MPI_Isend(data, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, &request);
    else MPI_Irecv(data, bytes, MPI_BYTE, sender, 0, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

static void bcast(void) { MPI_Bcast(numbers, doubles, MPI_DOUBLE, 0, MPI_COMM_WORLD); }
static void allreduce(void) { MPI_Allreduce(MPI_IN_PLACE, numbers, doubles, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }
static void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }

/** As in orte-ts, the lengths are not known beforehand and the result is new memory. */
static void allgatherv(void) {
  int lengths[2];
  MPI_Allgather(&doubles, 1, MPI_INT, lengths, 1, MPI_INT, MPI_COMM_WORLD);
  double *all = malloc((lengths[0] + lengths[1]) * sizeof *all);
  MPI_Allgatherv(numbers, doubles, MPI_DOUBLE, all, lengths, (int[]){0, lengths[0]}, MPI_DOUBLE, MPI_COMM_WORLD);
  free(all);
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static void measure(const char *stem, const char *size, int count, void (*round)(void), int calls_per_round) {
  char name[32], **found = wanted;
  double times[31];
  snprintf(name, sizeof name, "%s%s", stem, size);
  while (*found && strcmp(*found, name) != 0) found++;
  if (*wanted && !*found) return;
  for (int batch = 0; batch < 31; batch++) {
    barrier();
    double started = MPI_Wtime();
    for (int index = 0; index < count; index++) round();
    times[batch] = (MPI_Wtime() - started) * 1e6 / count / calls_per_round;
  }
  MPI_Allreduce(MPI_IN_PLACE, times, 31, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  qsort(times + 10, 21, sizeof *times, ascending);
  if (rank == 0) printf("%s %f\n", name, times[20]);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  wanted = argv + 3;
  memset(data, 1, sizeof data);
  // Untouched, its pages would all be one page of zeros, which is quicker to read than the arrays of the others.
  memset(numbers, 0, sizeof numbers);
  for (int is_long = 0; is_long < 2; is_long++) {
    const char *size = is_long ? "-long" : "-short";
    int count = atoi(argv[1 + is_long]);
    bytes = is_long ? sizeof data : 1;
    doubles = (bytes + 7) / 8;
    measure("ping", size, count, ping, 2);
    measure("awaited", size, count, awaited, 2);
    measure("bcast", size, count, bcast, 1);
    measure("allreduce", size, count, allreduce, 1);
    measure("allgatherv", size, count, allgatherv, 1);
  }
  measure("barrier", "", atoi(argv[1]), barrier, 1);
  return MPI_Finalize();
}
