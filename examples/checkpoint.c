// Goes on from its checkpoint after a restart: mpirun --max-restarts 5 -np 4 ./checkpoint STEPS
// It adds up the numbers from 1 to 1000 in each step, with any number of ranks.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ITEMS = 1000, STEP_MICROSECONDS = 10000 };

struct state {
  long step, total;
};

static struct state load(void) {
  struct state state = {0, 0};
  FILE *file = fopen("checkpoint", "r");
  if (!file) return state;
  if (fscanf(file, "%ld %ld", &state.step, &state.total) != 2) MPI_Abort(MPI_COMM_WORLD, 2);
  fclose(file);
  return state;
}

// A kill can come at any moment, so the old checkpoint is replaced only by a whole new one.
static void save(struct state state) {
  FILE *file = fopen("checkpoint.new", "w");
  if (!file || fprintf(file, "%ld %ld\n", state.step, state.total) < 0 || fclose(file)) MPI_Abort(MPI_COMM_WORLD, 2);
  rename("checkpoint.new", "checkpoint");
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, size;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  long steps = argc > 1 ? atol(argv[1]) : 100;
  struct state state = rank == 0 ? load() : (struct state){0, 0};
  MPI_Bcast(&state, 2, MPI_LONG, 0, MPI_COMM_WORLD);

  while (state.step < steps) {
    long share = 0, sum;
    for (int item = rank + 1; item <= ITEMS; item += size) share += item;
    usleep(STEP_MICROSECONDS);
    MPI_Allreduce(&share, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    state.total += sum;
    state.step++;
    if (rank == 0) save(state);
  }
  if (rank == 0) printf("the total is %ld\n", state.total);
  MPI_Finalize();
  return 0;
}
