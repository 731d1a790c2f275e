/* about KEY...: each rank prints its rank, MPI_UNIVERSE_SIZE (-1 if unset), and these keys of MPI_INFO_ENV. */
#include "check.h"

int main(int argc, char **argv) {
  MPI_Init(NULL, NULL);
  printf("%d %d", rank_in(MPI_COMM_WORLD), attribute(MPI_UNIVERSE_SIZE));
  for (int at = 1; at < argc; at++) {
    char value[NAME_BYTES] = "";
    int found;
    MPI_Info_get(MPI_INFO_ENV, argv[at], sizeof value - 1, value, &found);
    printf(" %s=%s", argv[at], value);
  }
  puts("");
  return MPI_Finalize();
}
