// Small programs with something to see in them.

import { compileC } from '../support/run.js';

/** Rank 1 holds 100 MB and spins. With an argument, every rank exits after that many milliseconds of CPU time in rank 1. */
const HOG = `#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
char *memory;
int main(int argc, char **argv) {
  int is_hog = atoi(getenv("PMI_RANK")) == 1;
  if (is_hog) memory = memset(malloc(100 << 20), 1, 100 << 20);
  puts("ready");
  fflush(stdout);
  while (is_hog && (argc < 2 || clock() < atoi(argv[1]) * 1000)) continue;
  return argc < 2 ? pause() : 0;
}`;

const CRASH = `#include <stdlib.h>
#include <unistd.h>
void write_through(int *pointer) { *pointer = 1; }
int main(void) {
  if (atoi(getenv("PMI_RANK")) == 1) write_through(NULL);
  return pause();
}`;

/** Rank 0 stays out of MPI_Finalize for as many seconds as its argument says. */
export const LATE = `#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int answer = 42;
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  printf("rank %d has %d\\n", rank, answer);
  fflush(stdout);
  if (rank == 0 && argc > 1) sleep(atoi(argv[1]));
  return MPI_Finalize();
}`;

export const buildHog = (folder) => compileC(HOG, `${folder}/hog`);
export const buildCrash = (folder) => compileC(CRASH, `${folder}/crash`, '-g');

/** It does not exec, so the program is its child. */
export const WRAPPER = '#!/bin/bash\nhost=$(hostname)\n"$@"\nexit $?\n';
